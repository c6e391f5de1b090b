acl:
- settings:
    Allow:
    - staff
    ConsumerGroups: true
    HideGroups: true
    PreferVouched: true
- settings:
    Deny:
    - banned
basic-auth:
- settings:
    Consumers:
      Anonymous: guest
    Message:
    - Text: Unauthorized
    ProxyAuthorization: true
    Realm: shop
bot-detection:
- settings:
    Allow:
    - ^friend
    Deny:
    - foe$
correlation-id:
- settings:
    Echo: true
    Form: 2
    Header: X-Trace
cors:
- settings:
    Credentials: true
    Expose: X-Out
    Headers: X-In
    MaxAge: 60
    Methods: GET
    NeedsOrigin: true
    OriginHosts:
    - ^(?:.*\.shop\.test)$
    Origins:
    - ^(?:https://shop\.test)$
    PassPreflights: true
    PrivateNetwork: true
datadog:
- settings:
    Datadog:
    - app
    - code
    - user
    Metrics:
    - Consumer: username
      Name: latency
      Rate: 0.5
      Tags:
      - team:shop
      Type: d
    Prefix: edge
    TagStyle: dogstatsd
    To:
      Address: agent.test:8126
      Exporter: datadog
      Limits:
        BatchDelay: 2000000000
        BatchSize: 5
        FirstPause: 10000000
        MaxEntries: 10000
        MaxPause: 60000000000
        RetryFor: 60000000000
      Timeout: 1000000000
      Via: 3
file-log:
- settings:
    Fields:
    - Path:
      - request
      - headers
      - cookie
    To:
      Exporter: file-log
      Limits:
        BatchSize: 100
        FirstPause: 10000000
        MaxEntries: 10000
        MaxPause: 1000000000
        RetryFor: 1000000000
      Via: 5
grpc-web:
- settings:
    AllowOrigin: https://shop.test
    StripPath: true
  warnings:
  - config.proto names a file that the proxy does not read, so calls in JSON get 400
hmac-auth:
- settings:
    Algorithms:
    - hmac-sha512
    Anonymous: guest
    CheckBody: true
    ClockSkew: 30000000000
    Enforce:
    - date
    Hide: true
    Realm: shop
http-log:
- settings:
    Fields:
    - Path:
      - team
      Value: shop
    To:
      Address: https://logs.test/in
      Exporter: http-log
      Framing: 1
      Header: "Content-Type: application/json; charset=utf-8\r\nX-Key: k\r\n"
      Limits:
        BatchDelay: 2000000000
        BatchSize: 5
        FirstPause: 10000000
        MaxEntries: 10000
        MaxPause: 60000000000
        RetryFor: 60000000000
      Method: PUT
      Timeout: 500000000
- settings:
    To:
      Address: https://logs.test/in
      Exporter: http-log
      Framing: 1
      Header: "Content-Type: application/json\r\n"
      Limits:
        BatchDelay: 3000000000
        BatchSize: 7
        FirstPause: 500000000
        MaxBytes: 1000
        MaxEntries: 50
        MaxPause: 4000000000
        RetryFor: 9000000000
      Method: POST
      Timeout: 10000000000
ip-restriction:
- settings:
    Allow:
    - 192.0.2.0/24
    Deny:
    - 192.0.2.7/32
    Message:
    - Text: No.
    Status: 404
jwt:
- settings:
    Anonymous: guest
    Base64Secret: true
    Claims:
    - exp
    Cookies:
    - jwt
    Headers:
    - X-Jwt
    KeyClaim: kid
    MaxExpiration: 600
    Params:
    - token
    Realm: shop
    SkipPreflight: true
key-auth:
- settings:
    Anonymous: guest
    Hide: true
    InBody: true
    Names:
    - key
    Realm: shop
    SkipPreflight: true
ldap-auth:
- settings:
    Address: ldap.test:636
    Anonymous: guest
    Attribute: uid
    BaseDN: dc=shop
    CacheFor: 5000000000
    Hide: true
    Realm: shop
    Scheme: basic
    TLS: true
    Timeout: 500000000
    Verify: true
- settings:
    Address: ldap.test:389
    Attribute: uid
    BaseDN: dc=shop
    CacheFor: 60000000000
    Scheme: ldap
    StartTLS: true
    Timeout: 10000000000
openid-connect:
- settings:
    AccessTokenHeader:
      Name: X-Access
    Anonymous: guest
    Bearer:
      Cookie: token
      Hide: true
    ClaimHeaders:
    - Name: X-Mail
      Path:
      - email
    - Name: X-Roles
      Path:
      - realm
      - roles
    ConsumerBy:
    - id
    ConsumerClaim:
    - name
    ConsumerOptional: true
    CredentialClaim:
    - email
    Expect:
      Issuers:
      - https://old-login.test
      Leeway: 5000000000
    Forbidden:
      Location: https://shop.test/403
      Message: No.
    GroupsClaim:
    - teams
    IDTokenHeader:
      Name: X-Id
    Require:
    - AnyOf:
      - orders
      Path:
      - scp
    - AnyOf:
      - shop
      Path:
      - azp
    - AnyOf:
      - staff
      Path:
      - teams
    - AnyOf:
      - admin
      Path:
      - realm
      - roles
    SkipPreflight: true
    Source:
      Issuer: https://login.test
      KeepFor: 60000000000
      Keys: https://login.test/keys
      RefetchEvery: 3000000000
    Timeout: 500000000
    Unauthorized:
      Location: https://shop.test/401
      Message: Who?
  warnings:
  - config.auth_methods has entries other than bearer, authorization_code and session,
    which admit nobody
- settings:
    AccessTokenHeader:
      Name: Authorization
      Prefix: 'Bearer '
    Bearer:
      Audiences:
      - api
      - shop
      InBody: true
      InHeader: true
      InQuery: true
    ConsumerBy:
    - username
    - custom_id
    CredentialClaim:
    - sub
    Forbidden:
      Message: Forbidden
    Login:
      AfterLogin: https://shop.test/home
      AfterLogout: https://shop.test/bye
      Client:
        ClientID: shop
        ClientSecret: secret
        Endpoint:
          AuthStyle: 1
          AuthURL: https://login.test/authorize
          TokenURL: https://login.test/token
        RedirectURL: https://shop.test/back
        Scopes:
        - openid
        - email
      EndSession: https://login.test/end
      Logout:
        BodyField: leave
        Methods:
        - GET
        PathSuffix: /logout
        QueryParam: bye
      Params:
        audience:
        - api
        prompt:
        - login
      Pending:
        Cookie:
          Domain: shop.test
          Expires: "0001-01-01T00:00:00Z"
          Name: pending
          Path: /back
          SameSite: 4
        Persistent: true
        Rolling: 60000000000
        Secret: other
      Redirect: true
      Session:
        Absolute: 30000000000
        Audience: shop
        Cookie:
          Domain: shop.test
          Expires: "0001-01-01T00:00:00Z"
          Name: user
          Path: /app
          SameSite: 3
        Idling: 10000000000
        Rolling: 20000000000
        Secret: other
      Start: true
    Source:
      Issuer: https://login.test
      KeepFor: 3600000000000
      RefetchEvery: 30000000000
    Timeout: 10000000000
    Unauthorized:
      Message: Unauthorized
    VerifyTLS: true
opentelemetry:
- settings:
    IDHeader: X-Trace
    IDSize: 16
    Propagation:
      Clear:
      - B3
      Default: aws
      Extract:
      - b3-single
      - b3
      Inject:
      - preserve
      - jaeger
    Rate: 0.5
    Resource:
      service.name: edge
    To:
      Address: http://otel.test/v1/traces
      Exporter: opentelemetry
      Header: "Content-Type: application/x-protobuf\r\nX-Key: k\r\n"
      Limits:
        BatchDelay: 2000000000
        BatchSize: 5
        FirstPause: 10000000
        MaxEntries: 10000
        MaxPause: 60000000000
        RetryFor: 60000000000
      Method: POST
      Timeout: 600000000
  warnings:
  - config.logs_endpoint gets nothing, since it is for Kong's own error log
- settings:
    IDSize: 16
    Propagation:
      Default: datadog
      Extract:
      - b3-single
      - b3
      - w3c
      - jaeger
      - ot
      - datadog
      - aws
      - gcp
      - instana
      Inject:
      - preserve
      - datadog
    Rate: 0.01
    To:
      Address: http://otel.test/v1/traces
      Exporter: opentelemetry
      Header: "Content-Type: application/x-protobuf\r\n"
      Limits:
        BatchDelay: 1000000000
        BatchSize: 200
        FirstPause: 10000000
        MaxEntries: 10000
        MaxPause: 60000000000
        RetryFor: 60000000000
      Method: POST
      Timeout: 11000000000
prometheus:
- settings:
    Bandwidth: true
    Codes: true
    Health: true
    Latency: true
    PerConsumer: true
proxy-cache:
- settings:
    ContentTypes:
    - Name: text/*
      Parameters:
        charset: utf-8
    Directives: true
    Headers:
    - Accept
    ID: shop/plugin
    IgnoreCase: true
    Methods:
    - POST
    Params:
    - page
    Statuses:
    - 203
    StoreFor: 50000000000
    TTL: 5000000000
rate-limiting:
- settings:
    By: 4
    ID: shop/plugin
    Message:
    - Text: Later.
    Name: X-User
    PerAttachment: true
    Quota:
    - 1
    - 2
    - 3
    - 4
    - 5
    - 6
    Sharing:
      Redis:
        Address: redis.test:6380
        Database: 2
        Password: p
        ServerName: store.test
        TLS: true
        Timeout: 50000000
        Username: u
        Verify: true
      SyncEvery: 500000000
    Status: 503
- settings:
    By: 5
    ID: shop/plugin
    Message:
    - Text: API rate limit exceeded
    Name: /login
    PerAttachment: true
    Quota:
    - 0
    - 2
    - 0
    - 0
    - 0
    - 0
    ReportQuota: true
    Sharing:
      FaultTolerant: true
      Redis:
        Address: redis.test:6380
        Database: 2
        Password: p
        ServerName: store.test
        TLS: true
        Timeout: 50000000
        Username: u
        Verify: true
    Status: 429
redirect:
- settings:
    Body: redirecting
    KeepQuery: true
    Status: 307
    URL:
    - Text: https://shop.test
    - Variable: 4
    - {}
request-size-limiting:
- settings:
    BeforeBackend: true
    Bytes: 2048
    FailExpectation: true
    LengthRequired:
    - Text: A valid Content-Length header is required
    Message:
    - Text: Request size limit exceeded
request-termination:
- settings:
    Body: Tea.
    ContentType: text/plain
    Status: 418
    Trigger: X-Stop
- settings:
    Echo: true
    Message: Closed.
    Status: 503
request-transformer:
- settings:
    Body:
      Add:
      - Name: e
        Text: "1"
      Append:
      - Name: f
        Text: "1"
      Remove:
      - a
      Rename:
      - Name: b
        Text: c
      Replace:
      - Name: d
        Text: "1"
    Headers:
      Add:
      - Name: X-E
        Template:
        - - {}
        - - Source: 1
            Text: a
          - Text: none
        - - {}
        Text: $(headers.a or 'none')
      Append:
      - Name: X-F
        Text: "1"
      Remove:
      - X-A
      Rename:
      - Name: X-B
        Text: X-C
      Replace:
      - Name: Host
        Text: inner.test
    Host:
    - - Text: inner.test
    Method: PUT
    Path:
    - - Text: /v2/
    - - Source: 3
        Text: "1"
    - - {}
    Query:
      Add:
      - Name: e
        Text: "1"
      Append:
      - Name: f
        Text: "1"
      Remove:
      - a
      Rename:
      - Name: b
        Text: c
      Replace:
      - Name: d
        Text: "1"
response-ratelimiting:
- settings:
    BlockOnAny: true
    Header: X-Cost
    ID: shop/plugin
    PerAttachment: true
    Quotas:
    - Name: video
      Quota:
      - 1
      - 2
      - 3
      - 4
      - 5
      - 6
    Sharing:
      Redis:
        Address: redis.test:6380
        Database: 2
        Password: p
        ServerName: store.test
        TLS: true
        Timeout: 50000000
        Username: u
        Verify: true
- settings:
    By: 1
    Header: X-Kong-Limit
    ID: shop/plugin
    PerAttachment: true
    Quotas:
    - Name: video
      Quota:
      - 0
      - 2
      - 0
      - 0
      - 0
      - 0
    ReportQuota: true
    Sharing:
      FaultTolerant: true
      Redis:
        Address: redis.test:6380
        Database: 2
        Password: p
        ServerName: store.test
        TLS: true
        Timeout: 50000000
        Username: u
        Verify: true
response-transformer:
- settings:
    Headers:
      Add:
      - Name: X-E
        Text: "1"
      Append:
      - Name: X-F
        Text: "1"
      Remove:
      - X-A
      Rename:
      - Name: X-B
        Text: X-C
      Replace:
      - Name: X-D
        Text: "1"
    JSON:
      Add:
      - JSONType: boolean
        Name: e
        Text: "true"
      Append:
      - JSONType: number
        Name: f
        Text: "1"
      Remove:
      - a
      Rename:
      - Name: b
        Text: c
      Replace:
      - JSONType: number
        Name: d
        Text: "1"
session:
- settings:
    Cookie:
      Absolute: 30000000000
      Audience: shop
      Cookie:
        Domain: shop.test
        Expires: "0001-01-01T00:00:00Z"
        Name: user
        Path: /app
        SameSite: 2
      Idling: 10000000000
      Rolling: 20000000000
      Secret: secret
    HashSubject: true
    Logout:
      BodyField: leave
      Methods:
      - GET
      QueryParam: bye
    Remember:
      Absolute: 50000000000
      Audience: shop
      Cookie:
        Domain: shop.test
        Expires: "0001-01-01T00:00:00Z"
        Name: again
        Path: /app
        SameSite: 2
      Persistent: true
      Rolling: 40000000000
      Secret: secret
    RequestHeaders:
    - subject
    ResponseHeaders:
    - timeout
- settings:
    Cookie:
      Absolute: 86400000000000
      Audience: default
      Cookie:
        Expires: "0001-01-01T00:00:00Z"
        Name: session
        Path: /
        SameSite: 2
        Secure: true
      Idling: 10000000000
      Rolling: 20000000000
      Secret: secret
    Logout:
      Methods:
      - POST
      - DELETE
      QueryParam: session_logout
    Remember:
      Absolute: 2592000000000000
      Audience: default
      Cookie:
        Expires: "0001-01-01T00:00:00Z"
        Name: remember
        Path: /
        SameSite: 2
        Secure: true
      Persistent: true
      Rolling: 604800000000000
      Secret: secret
standard-webhooks:
- settings:
    Secret: secret
    Tolerance: 30000000000
statsd:
- settings:
    HostInPrefix: true
    Metrics:
    - Consumer: username
      Name: unique_users
      Rate: 0.5
      Service: service_id
      Type: s
      Workspace: workspace_name
    Prefix: edge
    Statuses:
    - - 200
      - 299
    TagStyle: influxdb
    To:
      Address: statsd.test:9125
      Exporter: statsd
      Limits:
        BatchDelay: 2000000000
        BatchSize: 5
        FirstPause: 10000000
        MaxEntries: 10000
        MaxPause: 60000000000
        RetryFor: 60000000000
      PacketSize: 512
      Timeout: 1000000000
      Via: 1
- settings:
    Metrics:
    - Consumer: consumer_id
      Name: latency
      Rate: 1
      Service: service_host
      Type: ms
      Workspace: workspace_name
    Prefix: kong
    To:
      Address: statsd.test:8125
      Exporter: statsd
      Limits:
        BatchDelay: 1000000000
        BatchSize: 1
        FirstPause: 10000000
        MaxEntries: 10000
        MaxPause: 60000000000
        RetryFor: 60000000000
      Timeout: 1000000000
      Via: 3
syslog:
- settings:
    Fields:
    - Path:
      - team
      Value: 1
    Syslog:
    - 135
    - 132
    - 131
    To:
      Exporter: syslog
      Limits:
        BatchSize: 100
        FirstPause: 10000000
        MaxEntries: 10000
        MaxPause: 1000000000
        RetryFor: 1000000000
      Timeout: 10000000000
      Via: 6
tcp-log:
- settings:
    Fields:
    - Path:
      - team
      Value: true
    To:
      Address: logs.test:601
      Exporter: tcp-log
      Limits:
        BatchSize: 100
        FirstPause: 10000000
        MaxEntries: 10000
        MaxPause: 1000000000
        RetryFor: 1000000000
      ServerName: inner.test
      Timeout: 500000000
      Via: 2
udp-log:
- settings:
    Fields:
    - Path:
      - team
    To:
      Address: logs.test:514
      Exporter: udp-log
      Limits:
        BatchSize: 100
        FirstPause: 10000000
        MaxEntries: 10000
        MaxPause: 1000000000
        RetryFor: 1000000000
      Timeout: 500000000
      Via: 3
  warnings:
  - config.custom_fields_by_lua has Lua that returns something other than a constant
    or nil, and those fields are left out
zipkin:
- settings:
    IDHeader: X-Trace
    IDSize: 8
    LocalService: edge
    PathInName: true
    Propagation:
      Default: w3c
      Inject:
      - w3c
    Rate: 0.5
    RemoteService: unknown
    Tags:
    - Key: team
      Text: shop
    TagsHeader: X-Tags
    To:
      Address: http://zipkin.test/api/v2/spans
      Exporter: zipkin
      Framing: 1
      Header: "Content-Type: application/json\r\n"
      Limits:
        BatchDelay: 1000000000
        BatchSize: 200
        FirstPause: 10000000
        MaxEntries: 10000
        MaxPause: 60000000000
        RetryFor: 60000000000
      Method: POST
      Timeout: 600000000
