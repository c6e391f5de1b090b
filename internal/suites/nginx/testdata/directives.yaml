# Each directive is added alone to its group's "given". directives.golden shows what it changes in the model.
- directives:
    configuration-snippet:
      - allow 10.0.0.0/8; deny all;
      - deny 192.0.2.1;
      - deny 192.0.2.1; allow 192.0.2.0/24; deny 192.0.0.0/8;
      - limit_except GET { deny all; }
      - client_max_body_size 8m;
      - proxy_request_buffering off;
      - proxy_connect_timeout 7s;
      - grpc_connect_timeout 7s;
      - fastcgi_connect_timeout 7s;
      - proxy_read_timeout 2m;
      - grpc_read_timeout 2m;
      - fastcgi_read_timeout 2m;
      - proxy_send_timeout 9s;
      - grpc_send_timeout 9s;
      - fastcgi_send_timeout 9s;
      - proxy_hide_header X-Powered-By;
      - grpc_hide_header X-Powered-By;
      - fastcgi_hide_header X-Powered-By;
      - proxy_next_upstream http_503;
      - grpc_next_upstream http_503;
      - proxy_next_upstream_tries 5;
      - grpc_next_upstream_tries 5;
      - proxy_next_upstream_timeout 6s;
      - grpc_next_upstream_timeout 6s;
      - proxy_set_header X-Host $host;
      - grpc_set_header X-Host $host;
      - proxy_set_header X-Real-IP $remote_addr;
      - gzip on;
      - brotli on;
      - sub_filter inner.test $host;
      - 'more_set_headers -s ''404 500'' -t text/html ''X-A: b'';'
      - more_clear_headers Server;
      - 'more_set_input_headers ''X-A: b'';'
      - more_clear_input_headers Cookie;
      - add_header X-A b;
      - add_header ETag b always;
      - expires modified 1h;
      - proxy_redirect ~*^/inner /outer;
      - proxy_cookie_domain ~inner app.test;
      - proxy_cookie_path / /app;
      - proxy_cookie_flags ~^session secure nohttponly;
      - error_page 404 500 =200 /sorry;
      - error_page 404 = @fallback;
      - charset utf-8;
      - limit_rate 10k;
      - set_real_ip_from 10.0.0.0/8;
      - set $team shop;
      - set $proxy_upstream_name shop-errors-80;
      - return 403;
      - return https://new.test;
      - rewrite ^/app/(.*) /$1? last;
      - rewrite ^ https://new.test permanent;
      - break;
      - if ($http_x_team != shop) { return 403; }
      - if ( $uri ~* \.php$ ) { add_header X-A b; proxy_pass http://php.test; }
      - proxy_pass https://other.test:8443;
      - proxy_pass http://other.test$request_uri;
      - proxy_pass http://$arg_to;
      - if ($request_uri ~ ^/app(/.*)) { proxy_pass http://upstream_balancer$1; }
      - access_log off;
      - grpc_pass other.test:9000;
      - grpc_pass grpcs://other.test;
      - location ~* \.bak$ { deny all; }
    server-snippet:
      - location =/ping { return 200 pong; }
      - location ^~ /docs/ { proxy_pass http://docs.test/v1/; }
      - location @fallback { proxy_pass http://upstream_balancer; set $proxy_upstream_name shop-errors-80; }
      - location /private { internal; return 204; }
      - ssl_protocols TLSv1.3;
      - ssl_ciphers CHACHA20;
      - large_client_header_buffers 4 32k;
      - underscores_in_headers on;
      - ignore_invalid_headers off;
- given: {annotations: {allowlist-source-range: 10.0.0.0/8, auth-type: basic, auth-secret: passwords}}
  directives:
    configuration-snippet:
      - satisfy any;
      - auth_basic Staff;
      - auth_basic off;
- given: {annotations: {auth-url: http://auth.test/}}
  directives:
    configuration-snippet:
      - auth_request off;
      - auth_request_set $user $upstream_http_x_user;
    auth-snippet:
      - proxy_method POST;
      - set $team shop;
- given: {annotations: {server-snippet: "location = /check { internal; proxy_pass http://auth.test; }"}}
  directives:
    configuration-snippet:
      - auth_request /check;
- given: {annotations: {configuration-snippet: "gzip on; brotli on;"}}
  directives:
    configuration-snippet:
      - gzip_comp_level 5;
      - brotli_comp_level 5;
      - gzip_min_length 1k;
      - brotli_min_length 1k;
      - gzip_types text/CSS text/plain;
      - brotli_types text/CSS text/plain;
      - gzip_vary on;
      - gzip_disable msie6;
- given: {annotations: {configuration-snippet: "sub_filter a b;"}}
  directives:
    configuration-snippet:
      - sub_filter_types text/css;
      - sub_filter_once off;
      - sub_filter_last_modified on;
- given: {annotations: {proxy-buffering: "on"}}
  directives:
    configuration-snippet:
      - proxy_cache pages;
- given: {annotations: {proxy-buffering: "on", configuration-snippet: "proxy_cache pages;"}}
  directives:
    configuration-snippet:
      - proxy_buffering off;
      - proxy_cache_key $host$uri;
      - proxy_cache_valid 200 404 5m;
      - proxy_cache_methods POST;
      - proxy_cache_lock on;
      - proxy_cache_lock_timeout 1s; proxy_cache_lock on;
      - proxy_ignore_headers set-cookie;
      - proxy_cache_use_stale error timeout updating http_500;
      - proxy_cache_bypass $cookie_fresh;
      - proxy_no_cache $arg_private;
- given: {annotations: {configuration-snippet: "proxy_hide_header X-A;"}}
  directives:
    configuration-snippet:
      - proxy_pass_header X-A;
      - grpc_pass_header X-A;
- given: {annotations: {configuration-snippet: "error_page 404 /sorry;"}}
  directives:
    configuration-snippet:
      - proxy_intercept_errors on;
      - grpc_intercept_errors on;
      - fastcgi_intercept_errors on;
- given: {annotations: {configuration-snippet: "return 302 /new; limit_rate 1k; set_real_ip_from 10.0.0.0/8; charset utf-8;"}}
  directives:
    configuration-snippet:
      - default_type text/plain;
      - absolute_redirect off;
      - limit_rate_after 1m;
      - real_ip_header X-Client;
      - charset off;
- given: {annotations: {limit-rps: "1", limit-connections: "1"}}
  directives:
    configuration-snippet:
      - limit_req_status 429;
      - limit_conn_status 430;
- given: {keys: {http-snippet: "limit_req_zone $binary_remote_addr zone=api:1m rate=5r/s;"}}
  directives:
    configuration-snippet:
      - limit_req zone=api burst=7 nodelay;
- given: {annotations: {configuration-snippet: "limit_req zone=api;"}}
  directives:
    data.http-snippet:
      - limit_req_zone $remote_addr zone=api:1m rate=30r/m;
- given: {annotations: {configuration-snippet: "add_header X-Tier $tier;"}}
  directives:
    data.http-snippet:
      - map $host $tier { hostnames; default low; *.shop.test high; app.test own; }
      - geo $tier { default low; 10.0.0.0/8 inner; 10.1.0.0/16 office; }
- given: {annotations: {enable-modsecurity: "true"}}
  directives:
    configuration-snippet:
      - modsecurity off;
- given: {annotations: {backend-protocol: HTTPS, proxy-ssl-secret: ca}}
  directives:
    configuration-snippet:
      - proxy_ssl_verify on;
      - grpc_ssl_verify on;
      - proxy_ssl_server_name on;
      - grpc_ssl_server_name on;
      - proxy_ssl_verify_depth 3;
      - grpc_ssl_verify_depth 3;
      - proxy_ssl_ciphers CHACHA20;
      - grpc_ssl_ciphers CHACHA20;
      - proxy_ssl_protocols TLSv1.3;
      - grpc_ssl_protocols TLSv1.3;
      - proxy_ssl_name $host;
      - grpc_ssl_name $host;
