# Each annotation is added alone to its group's "given". annotations.golden shows what it changes in the model.
- ingress:
    plugins: guard
    override: older
    tags: shop, beta
    strip-path: "true"
    preserve-host: "false"
    protocols: https
    methods: get, POST
    headers.x-team: shop, staff
    host-aliases: other.test
    regex-prefix: /!
    regex-priority: "7"
    path-handling: v1
    request-buffering: "false"
    response-buffering: "false"
    rewrite: /new/$1
  service:
    plugins: guard
    override: older
    tags: shop
    protocol: grpcs
    path: /inner
    connect-timeout: "1500"
    read-timeout: "2500"
    write-timeout: "3500"
    retries: "2"
    host-header: inner.test
    upstream-policy: hashed
- given: {ingress: {protocols: https}}
  ingress: {https-redirect-status-code: "308", snis: app.test}
- given: {ingress: {headers.x-team: "a,b;c"}}
  ingress: {headers-separator: ;}
- given: {service: {protocol: https}}
  service: {client-cert: client, tls-verify: "true"}
- given: {service: {protocol: https, tls-verify: "true"}}
  service: {tls-verify-depth: "2", ca-certificates-secrets: ca, ca-certificates-configmaps: ca}
# A fault in a guard closes the routes, and any other is ignored with a finding.
- ingress: {plugins: absent, plugin: guard, protocols: tcp, methods: "GET /", rewrite: new, strip-path: maybe}
  service: {plugins: absent, protocol: tcp, path: /a/../b, retries: "-1", upstream-policy: absent}
