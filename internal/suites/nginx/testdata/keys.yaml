# Each key of the controller's ConfigMap is added alone to its group's "given". keys.golden shows what it changes in the model.
- keys:
    use-forwarded-headers: "true"
    enable-real-ip: "true"
    use-proxy-protocol: "true"
    generate-request-id: "false"
    enable-underscores-in-headers: "true"
    ignore-invalid-headers: "false"
    proxy-add-original-uri-header: "true"
    proxy-set-headers: shop/headers
    add-headers: shop/headers
    hide-headers: x-powered-by
    allow-backend-server-header: "true"
    hsts: "false"
    hsts-max-age: "60"
    hsts-include-subdomains: "false"
    hsts-preload: "true"
    ssl-protocols: TLSv1.3
    ssl-ciphers: CHACHA20
    ssl-reject-handshake: "true"
    use-http2: "false"
    http-redirect-code: "301"
    no-tls-redirect-locations: /app
    block-cidrs: 192.0.2.0/24
    block-user-agents: ~*bot
    block-referers: spam.test
    retry-non-idempotent: "true"
    global-auth-url: http://auth.test/
    use-gzip: "true"
    enable-brotli: "true"
    log-format-upstream: $host $unknown
    log-format-escape-json: "true"
    log-format-escape-none: "true"
    skip-access-log-urls: /healthz
    disable-access-log: "true"
    disable-http-access-log: "true"
    disable-stream-access-log: "true"
    http-snippet: server { listen 8081 proxy_protocol; return 308 https://$host; }
    server-snippet: deny 192.0.2.1;
    location-snippet: expires 1h;
    enable-modsecurity: "true"
    proxy-body-size: 8m
- given: {keys: {use-forwarded-headers: "true"}}
  keys: {proxy-real-ip-cidr: 10.0.0.0/8, forwarded-for-header: x-client, compute-full-forwarded-for: "true"}
- given: {annotations: {configuration-snippet: return 200 ok;}}
  keys: {default-type: text/plain}
- given: {annotations: {auth-url: http://auth.test/}}
  keys: {no-auth-locations: /app}
- given: {annotations: {limit-rps: "1", limit-connections: "1"}}
  keys: {limit-req-status-code: "429", limit-conn-status-code: "430"}
- given: {keys: {global-auth-url: http://auth.test/}}
  keys:
    global-auth-method: POST
    global-auth-signin: https://login.test/
    global-auth-signin-redirect-param: next
    global-auth-response-headers: x-user
    global-auth-request-redirect: /back
    global-auth-snippet: proxy_set_header X-Host $host;
    global-auth-cache-key: $host
    global-auth-cache-duration: 200 1m
    global-auth-always-set-cookie: "true"
- given: {keys: {use-gzip: "true", enable-brotli: "true"}}
  keys: {gzip-level: "5", gzip-min-length: 1k, gzip-types: text/css, gzip-disable: msie6, brotli-level: "7", brotli-min-length: 2k, brotli-types: text/css}
- given: {keys: {enable-modsecurity: "true"}}
  keys: {enable-owasp-modsecurity-crs: "true", modsecurity-snippet: SecRuleEngine On}
- given: {keys: {enable-opentelemetry: "true"}}
  keys: {otlp-collector-host: traces.test}
- given: {keys: {enable-opentelemetry: "true", otlp-collector-host: traces.test}}
  keys:
    otlp-collector-port: "4000"
    otel-service-name: edge
    otel-sampler: AlwaysOff
    otel-sampler-parent-based: "false"
    otel-max-queuesize: "10"
    otel-max-export-batch-size: "5"
    otel-schedule-delay-millis: "100"
- given: {keys: {enable-opentelemetry: "true", otlp-collector-host: traces.test, otel-sampler: TraceIdRatioBased}}
  keys: {otel-sampler-ratio: "0.5"}
- given:
    annotations: {backend-protocol: HTTPS}
    neighbour: {proxy-ssl-secret: ca, proxy-ssl-verify: "on", backend-protocol: HTTPS}
  keys: {proxy-ssl-location-only: "true"}
