# Configs by plugin. Together they set every field that is read. settings.yaml has what they become.
acl:
  - {allow: [staff], hide_groups_header: true, always_use_authenticated_groups: true, include_consumer_groups: true}
  - {deny: [banned]}
basic-auth:
  - {realm: shop, anonymous: guest, hide_credentials: true}
bot-detection:
  - {allow: [^friend], deny: [foe$]}
correlation-id:
  - {header_name: X-Trace, generator: tracker, echo_downstream: true}
cors:
  - origins: ["https://shop.test:443", ".*\\.shop\\.test"]
    methods: [GET]
    headers: [X-In]
    exposed_headers: [X-Out]
    max_age: 60
    credentials: true
    private_network: true
    preflight_continue: true
    allow_origin_absent: false
datadog:
  - host: agent.test
    port: 8126
    prefix: edge
    service_name_tag: app
    status_tag: code
    consumer_tag: user
    queue_size: 5
    flush_timeout: 2
    retry_count: 1
    metrics: [{name: latency, stat_type: distribution, sample_rate: 0.5, consumer_identifier: username, tags: ["team:shop"]}]
file-log:
  - {path: /dev/stderr, reopen: true, custom_fields_by_lua: {request.headers.cookie: return nil}}
grpc-web:
  - {proto: shop.proto, allow_origin_header: "https://shop.test", pass_stripped_path: true}
hmac-auth:
  - {anonymous: guest, realm: shop, algorithms: [hmac-sha512], enforce_headers: [date], clock_skew: 30, validate_request_body: true, hide_credentials: true}
http-log:
  - http_endpoint: https://logs.test/in
    method: PUT
    content_type: application/json; charset=utf-8
    headers: {X-Key: k}
    timeout: 500
    keepalive: 1
    queue_size: 5
    flush_timeout: 2
    retry_count: 1
    custom_fields_by_lua: {team: "return 'shop'"}
  - http_endpoint: https://logs.test/in
    queue:
      max_entries: 50
      max_bytes: 1000
      max_batch_size: 7
      max_coalescing_delay: 3
      max_retry_time: 9
      initial_retry_delay: 0.5
      max_retry_delay: 4
      concurrency_limit: -1
ip-restriction:
  - {allow: [192.0.2.0/24], deny: [192.0.2.7], status: 404, message: No.}
jwt:
  - anonymous: guest
    run_on_preflight: false
    realm: shop
    header_names: [X-Jwt]
    uri_param_names: [token]
    cookie_names: [jwt]
    claims_to_verify: [exp]
    key_claim_name: kid
    maximum_expiration: 600
    secret_is_base64: true
key-auth:
  - anonymous: guest
    run_on_preflight: false
    realm: shop
    key_names: [key]
    hide_credentials: true
    key_in_header: false
    key_in_query: false
    key_in_body: true
ldap-auth:
  - ldap_host: ldap.test
    ldap_port: 636
    ldaps: true
    verify_ldap_host: true
    attribute: uid
    base_dn: dc=shop
    cache_ttl: 5
    timeout: 500
    keepalive: 1
    header_type: basic
    realm: shop
    anonymous: guest
    hide_credentials: true
  - {ldap_host: ldap.test, start_tls: true, attribute: uid, base_dn: dc=shop}
openid-connect:
  - issuer: https://login.test/.well-known/openid-configuration
    issuers_allowed: ["https://old-login.test"]
    jwks_endpoint: https://login.test/keys
    ssl_verify: false
    timeout: 500
    leeway: 5
    cache_ttl: 60
    rediscovery_lifetime: 3
    auth_methods: [bearer, password]
    bearer_token_param_type: [cookie]
    bearer_token_cookie_name: token
    hide_credentials: true
    anonymous: guest
    run_on_preflight: false
    scopes_required: [orders]
    scopes_claim: [scp]
    audience_required: [shop]
    audience_claim: [azp]
    groups_required: [staff]
    groups_claim: [teams]
    roles_required: [admin]
    roles_claim: [realm, roles]
    credential_claim: [email]
    authenticated_groups_claim: [teams]
    consumer_claim: [name]
    consumer_by: [id]
    consumer_optional: true
    upstream_access_token_header: X-Access
    upstream_id_token_header: X-Id
    upstream_headers_names: [X-Mail]
    upstream_headers_claims: [email]
    upstream_headers: [{header: X-Roles, path: [realm, roles]}]
    unauthorized_error_message: Who?
    unauthorized_redirect_uri: ["https://shop.test/401"]
    forbidden_error_message: No.
    forbidden_redirect_uri: ["https://shop.test/403"]
    cache_tokens: false
    cache_tokens_salt: x
    cache_introspection: false
    cache_user_info: false
    cache_token_exchange: false
    display_errors: true
    keepalive: false
    preserve_query_args: true
  - issuer: https://login.test
    client_id: [shop]
    client_secret: [secret]
    client_auth: [client_secret_post]
    audience: [api]
    scopes: [email]
    redirect_uri: ["https://shop.test/back"]
    authorization_endpoint: https://login.test/authorize
    token_endpoint: https://login.test/token
    end_session_endpoint: https://login.test/end
    authorization_query_args_names: [prompt]
    authorization_query_args_values: [login]
    response_mode: query
    require_proof_key_for_code_exchange: false
    refresh_tokens: false
    login_action: redirect
    login_redirect_uri: ["https://shop.test/home"]
    logout_methods: [GET]
    logout_uri_suffix: /logout
    logout_query_arg: bye
    logout_post_arg: leave
    logout_redirect_uri: ["https://shop.test/bye"]
    authorization_cookie_name: pending
    authorization_cookie_path: /back
    authorization_cookie_domain: shop.test
    authorization_cookie_same_site: None
    authorization_cookie_http_only: false
    authorization_cookie_secure: false
    authorization_rolling_timeout: 60
    session_storage: cookie
    session_secret: other
    session_audience: shop
    session_cookie_name: user
    session_cookie_path: /app
    session_cookie_domain: shop.test
    session_cookie_same_site: Strict
    session_cookie_http_only: false
    session_cookie_secure: false
    session_idling_timeout: 10
    session_rolling_timeout: 20
    session_absolute_timeout: 30
opentelemetry:
  - traces_endpoint: http://otel.test/v1/traces
    logs_endpoint: http://otel.test/v1/logs
    headers: {X-Key: k}
    resource_attributes: {service.name: edge}
    sampling_rate: 0.5
    batch_span_count: 5
    batch_flush_delay: 2
    connect_timeout: 100
    send_timeout: 200
    read_timeout: 300
    retry_count: 1
    http_response_header_for_traceid: X-Trace
    propagation: {extract: [b3], inject: [preserve, jaeger], clear: [B3], default_format: aws}
  - {endpoint: "http://otel.test/v1/traces", header_type: datadog}
prometheus:
  - status_code_metrics: true
    latency_metrics: true
    bandwidth_metrics: true
    upstream_health_metrics: true
    per_consumer: true
    ai_metrics: true
    wasm_metrics: true
proxy-cache:
  - strategy: memory
    memory: {dictionary_name: cache}
    request_method: [POST]
    response_code: [203]
    content_type: ["text/*; charset=utf-8"]
    cache_ttl: 5
    storage_ttl: 50
    cache_control: true
    ignore_uri_case: true
    vary_query_params: [page]
    vary_headers: [Accept]
    response_headers: {age: false, X-Cache-Status: false, X-Cache-Key: false}
rate-limiting:
  - second: 1
    minute: 2
    hour: 3
    day: 4
    month: 5
    year: 6
    limit_by: header
    header_name: X-User
    error_code: 503
    error_message: Later.
    hide_client_headers: true
    policy: redis
    fault_tolerant: false
    sync_rate: 0.5
    redis: &redis {host: redis.test, port: 6380, username: u, password: p, database: 2, timeout: 50, ssl: true, ssl_verify: true, server_name: store.test}
  - minute: 2
    limit_by: path
    path: /login
    <<: &olderRedis
      policy: redis
      redis_host: redis.test
      redis_port: 6380
      redis_username: u
      redis_password: p
      redis_database: 2
      redis_timeout: 50
      redis_ssl: true
      redis_ssl_verify: true
      redis_server_name: store.test
redirect:
  - {location: "https://shop.test/new", status_code: 307, keep_incoming_path: true}
request-size-limiting:
  - {allowed_payload_size: 2, size_unit: kilobytes, require_content_length: true}
request-termination:
  - {status_code: 418, body: Tea., content_type: text/plain, trigger: X-Stop}
  - {message: Closed., echo: true}
request-transformer:
  - http_method: PUT
    remove: {headers: [X-A], querystring: [a], body: [a]}
    rename: {headers: ["X-B:X-C"], querystring: ["b:c"], body: ["b:c"]}
    replace: {headers: ["Host:inner.test"], querystring: ["d:1"], body: ["d:1"], uri: "/v2/$(uri_captures[1])"}
    add: {headers: ["X-E:$(headers.a or 'none')"], querystring: ["e:1"], body: ["e:1"]}
    append: {headers: ["X-F:1"], querystring: ["f:1"], body: ["f:1"]}
response-ratelimiting:
  - limits: {video: {second: 1, minute: 2, hour: 3, day: 4, month: 5, year: 6}}
    header_name: X-Cost
    block_on_first_violation: true
    limit_by: ip
    hide_client_headers: true
    policy: redis
    fault_tolerant: false
    redis: *redis
  - limits: {video: {minute: 2}}
    <<: *olderRedis
response-transformer:
  - remove: {headers: [X-A], json: [a]}
    rename: {headers: ["X-B:X-C"], json: ["b:c"]}
    replace: {headers: ["X-D:1"], json: ["d:1"], json_types: [number]}
    add: {headers: ["X-E:1"], json: ["e:true"], json_types: [boolean]}
    append: {headers: ["X-F:1"], json: ["f:1"], json_types: [number]}
session:
  - secret: secret
    storage: cookie
    audience: shop
    cookie_name: user
    cookie_path: /app
    cookie_domain: shop.test
    cookie_same_site: Lax
    cookie_http_only: false
    cookie_secure: false
    idling_timeout: 10
    rolling_timeout: 20
    absolute_timeout: 30
    remember: true
    remember_cookie_name: again
    remember_rolling_timeout: 40
    remember_absolute_timeout: 50
    request_headers: [subject]
    response_headers: [timeout]
    hash_subject: true
    logout_methods: [GET]
    logout_query_arg: bye
    logout_post_arg: leave
    read_body_for_logout: true
    stale_ttl: 1
    store_metadata: true
  - {secret: secret, cookie_lifetime: 20, cookie_idletime: 10, cookie_samesite: "off", cookie_httponly: false, cookie_persistent: true, cookie_discard: 1, cookie_renew: 1}
standard-webhooks:
  - {secret_v1: secret, tolerance_second: 30}
statsd:
  - host: statsd.test
    port: 9125
    prefix: edge
    hostname_in_prefix: true
    tag_style: influxdb
    udp_packet_size: 512
    use_tcp: true
    allow_status_codes: [200-299]
    queue_size: 5
    flush_timeout: 2
    retry_count: 1
    metrics:
      - {name: unique_users, stat_type: set, sample_rate: 0.5, consumer_identifier: username, service_identifier: service_id, workspace_identifier: workspace_name}
  - host: statsd.test
    consumer_identifier_default: consumer_id
    service_identifier_default: service_host
    workspace_identifier_default: workspace_name
    metrics: [{name: latency, stat_type: timer}]
syslog:
  - facility: local0
    log_level: debug
    successful_severity: debug
    client_errors_severity: warning
    server_errors_severity: err
    custom_fields_by_lua: {team: return 1}
tcp-log:
  - {host: logs.test, port: 601, timeout: 500, keepalive: 1, tls: true, tls_sni: inner.test, custom_fields_by_lua: {team: return true}}
udp-log:
  - {host: logs.test, port: 514, timeout: 500, custom_fields_by_lua: {team: return os.time()}}
zipkin:
  - http_endpoint: http://zipkin.test/api/v2/spans
    sample_ratio: 0.5
    traceid_byte_count: 8
    default_header_type: w3c
    header_type: ignore
    local_service_name: edge
    default_service_name: unknown
    tags_header: X-Tags
    static_tags: [{name: team, value: shop}]
    http_span_name: method_path
    include_credential: false
    phase_duration_flavor: tags
    connect_timeout: 100
    send_timeout: 200
    read_timeout: 300
    retry_count: 1
    http_response_header_for_traceid: X-Trace
