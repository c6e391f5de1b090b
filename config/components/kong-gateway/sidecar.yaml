- {op: add, path: /spec/template/spec/containers/0/args/-, value: --dataplane=kong}
- {op: add, path: /spec/template/spec/containers/0/args/-, value: "--kong-admin-url=http://127.0.0.1:8444"}
- op: add
  path: /spec/template/spec/containers/-
  value:
    name: kong
    image: kong:3.9
    env:
      - {name: KONG_DATABASE, value: "off"}
      - {name: KONG_PREFIX, value: /kong/prefix}
      - {name: KONG_PROXY_LISTEN, value: "0.0.0.0:8000, 0.0.0.0:8443 http2 ssl"}
      - {name: KONG_PORT_MAPS, value: "80:8000, 443:8443"}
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
      - {name: http, containerPort: 8000}
      - {name: https, containerPort: 8443}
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
          command: [kong, quit, --wait=30, --timeout=40]
    resources:
      requests: {cpu: 250m, memory: 512Mi}
    securityContext:
      runAsUser: 1000
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities:
        drop: [ALL]
    volumeMounts:
      - {name: kong, mountPath: /kong}
      - {name: kong, mountPath: /tmp, subPath: tmp}
