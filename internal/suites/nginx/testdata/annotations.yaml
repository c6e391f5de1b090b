# Each annotation is added alone to its group's "given". annotations.golden shows what it changes in the model.
- annotations:
    mirror-target: http://copy.test$request_uri
    use-regex: "true"
    rewrite-target: /new
    app-root: /home
    ssl-redirect: "false"
    force-ssl-redirect: "true"
    preserve-trailing-slash: "true"
    permanent-redirect: https://new.test
    temporal-redirect: /later
    from-to-www-redirect: "true"
    server-alias: other.test
    backend-protocol: GRPCS
    upstream-vhost: inner.test
    service-upstream: "true"
    proxy-body-size: 8m
    proxy-request-buffering: "off"
    proxy-connect-timeout: "7"
    proxy-read-timeout: "8"
    proxy-send-timeout: "9"
    proxy-next-upstream: error http_502 non_idempotent
    proxy-next-upstream-tries: "5"
    proxy-next-upstream-timeout: "6"
    default-backend: errors
    custom-http-errors: 404,503
    enable-access-log: "false"
    affinity: cookie
    upstream-hash-by: $request_uri
    load-balance: ewma
    canary: "true"
    allowlist-source-range: 10.0.0.0/8, 192.0.2.1
    whitelist-source-range: 10.0.0.0/8
    denylist-source-range: 192.0.2.0/24
    auth-url: http://auth.test/check
    limit-rps: "10"
    limit-rpm: "60"
    limit-connections: "4"
    enable-modsecurity: "true"
    auth-tls-secret: ca
    ssl-ciphers: ECDHE+AESGCM:!aRSA
    enable-cors: "true"
    custom-headers: headers
    proxy-cookie-domain: inner.test app.test
    proxy-cookie-path: / /app
    limit-rate: "100"
    configuration-snippet: return 204;
    server-snippet: deny 192.0.2.1;
    enable-opentelemetry: "true"
    opentelemetry-trust-incoming-span: "false"
    opentelemetry-operation-name: GET $uri
- given: {path: /}
  annotations: {ssl-passthrough: "true"}
- given: {annotations: {mirror-target: http://copy.test/}}
  annotations: {mirror-host: other.test, mirror-request-body: "off"}
- given: {annotations: {rewrite-target: /new}}
  annotations: {x-forwarded-prefix: /app, configuration-snippet: "set $a b;"}
- given: {annotations: {permanent-redirect: /new}}
  annotations: {permanent-redirect-code: "308", relative-redirects: "true"}
- given: {annotations: {temporal-redirect: /new}}
  annotations: {temporal-redirect-code: "307"}
- given: {annotations: {backend-protocol: HTTPS}}
  annotations: {proxy-ssl-secret: ca}
- given: {annotations: {backend-protocol: HTTPS, proxy-ssl-secret: ca}}
  annotations:
    proxy-ssl-verify: "on"
    proxy-ssl-verify-depth: "3"
    proxy-ssl-name: inner.test
    proxy-ssl-server-name: "on"
    proxy-ssl-protocols: TLSv1.3
    proxy-ssl-ciphers: CHACHA20
- given: {annotations: {custom-http-errors: "404"}}
  annotations: {disable-proxy-intercept-errors: "true"}
- given: {annotations: {configuration-snippet: proxy_cache pages;}}
  annotations: {proxy-buffering: "on"}
- given: {annotations: {affinity: cookie}}
  annotations:
    affinity-mode: persistent
    session-cookie-name: route
    session-cookie-path: /shop
    session-cookie-domain: .app.test
    session-cookie-max-age: "60"
    session-cookie-expires: "120"
    session-cookie-samesite: lax
    session-cookie-secure: "true"
    session-cookie-conditional-samesite-none: "true"
- given: {annotations: {upstream-hash-by: $host}}
  annotations: {upstream-hash-by-subset: "true"}
- given: {annotations: {upstream-hash-by: $host, upstream-hash-by-subset: "true"}}
  annotations: {upstream-hash-by-subset-size: "5"}
- given: {annotations: {canary: "true"}}
  annotations: {affinity-canary-behavior: legacy, canary-by-header: x-canary, canary-by-cookie: canary, canary-weight: "20", canary-weight-total: "1000"}
- given: {annotations: {canary: "true", canary-by-header: x-canary}}
  annotations: {canary-by-header-value: beta, canary-by-header-pattern: ^b}
- given: {annotations: {allowlist-source-range: 10.0.0.0/8, auth-url: http://auth.test/}}
  annotations: {satisfy: any}
- given: {annotations: {auth-secret: passwords, auth-realm: shop}}
  annotations: {auth-type: digest}
- given: {annotations: {auth-type: basic}}
  annotations: {auth-secret: passwords}
- given: {annotations: {auth-type: basic, auth-secret: users}}
  annotations: {auth-secret-type: auth-map}
- given: {annotations: {auth-type: basic, auth-secret: passwords}}
  annotations: {auth-realm: Staff}
- given: {annotations: {auth-url: http://auth.test/}}
  annotations:
    auth-method: POST
    auth-response-headers: x-user
    auth-proxy-set-headers: headers
    auth-signin: https://login.test/
    auth-signin-redirect-param: next
    auth-request-redirect: /back
    auth-always-set-cookie: "true"
    auth-cache-key: $remote_user
    auth-cache-duration: 200 1m, 403 10s
    auth-snippet: proxy_set_header X-Host $host;
- given: {keys: {global-auth-url: http://auth.test/}}
  annotations: {enable-global-auth: "false"}
- given: {annotations: {limit-rps: "10"}}
  annotations: {limit-burst-multiplier: "2", limit-allowlist: 10.0.0.0/8, limit-whitelist: 192.0.2.0/24}
- given: {annotations: {enable-modsecurity: "true"}}
  annotations: {enable-owasp-core-rules: "true", modsecurity-snippet: SecRuleEngine On, modsecurity-transaction-id: $host}
- given: {annotations: {auth-tls-secret: ca}}
  annotations:
    auth-tls-verify-client: optional
    auth-tls-verify-depth: "2"
    auth-tls-match-cn: CN=ann
    auth-tls-error-page: https://help.test/
    auth-tls-pass-certificate-to-upstream: "true"
- given: {annotations: {enable-cors: "true"}}
  annotations:
    cors-allow-origin: https://*.shop.test
    cors-allow-methods: GET
    cors-allow-headers: X-Token
    cors-allow-credentials: "false"
    cors-expose-headers: X-Total
    cors-max-age: "60"
- given: {annotations: {proxy-redirect-to: /outer}}
  annotations: {proxy-redirect-from: /inner}
- given: {annotations: {proxy-redirect-from: ~^/inner}}
  annotations: {proxy-redirect-to: /outer}
- given: {annotations: {limit-rate: "100"}}
  annotations: {limit-rate-after: "500"}
- given: {annotations: {backend-protocol: FCGI}}
  annotations: {fastcgi-index: index.php, fastcgi-params-configmap: headers}
