{{/* DB-less Kong beside the manager. Its Admin API listens on loopback, so credentials and keys never leave the pod. */}}
{{- define "signalbox.kong" -}}
{{- $ports := include "signalbox.listenPorts" (list . "proxy") | fromYaml -}}
- name: kong{{ include "signalbox.containerSuffix" . }}
  image: {{ quote .Values.kong.image }}
  env:
    - {name: KONG_DATABASE, value: "off"}
    - {name: KONG_PREFIX, value: /kong/prefix}
    - {name: KONG_PROXY_LISTEN, value: "0.0.0.0:{{ $ports.http }}, 0.0.0.0:{{ $ports.https }} http2 ssl"}
    - {name: KONG_PORT_MAPS, value: "80:{{ $ports.http }}, 443:{{ $ports.https }}"}
    - {name: KONG_ADMIN_LISTEN, value: "127.0.0.1:8444"}
    - {name: KONG_ADMIN_GUI_LISTEN, value: "off"}
    - {name: KONG_STATUS_LISTEN, value: "0.0.0.0:8100"}
    - {name: KONG_NGINX_ADMIN_CLIENT_MAX_BODY_SIZE, value: 64m}
    - {name: KONG_NGINX_WORKER_PROCESSES, value: "2"}
    - {name: KONG_PROXY_ACCESS_LOG, value: /dev/stdout}
    - {name: KONG_PROXY_ERROR_LOG, value: /dev/stderr}
    - {name: KONG_ADMIN_ACCESS_LOG, value: "off"}
    - {name: KONG_ADMIN_ERROR_LOG, value: /dev/stderr}
  ports:
    {{- include "signalbox.trafficPorts" . | nindent 4 }}
    - {name: kong-status, containerPort: 8100}
  # Kong turns ready when the manager has given it a document.
  readinessProbe:
    httpGet: {path: /status/ready, port: kong-status}
    periodSeconds: 2
  livenessProbe:
    httpGet: {path: /status, port: kong-status}
    periodSeconds: 10
    timeoutSeconds: 5
    failureThreshold: 6
  lifecycle:
    preStop:
      exec:
        command: [kong, quit, --wait={{ int .Values.shutdown.delaySeconds }}, --timeout={{ int .Values.shutdown.timeoutSeconds }}]
  resources:
    {{- toYaml .Values.kong.resources | nindent 4 }}
  securityContext:
    runAsUser: 1000
    allowPrivilegeEscalation: false
    readOnlyRootFilesystem: true
    capabilities:
      drop: [ALL]
  volumeMounts:
    - {name: kong, mountPath: /kong}
    - {name: kong, mountPath: /tmp, subPath: tmp}
{{- end }}
