version: "2"

run:
  build-tags: [upstream, oracle]

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - intrange
    - misspell
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
    - wastedassign
  settings:
    depguard:
      rules:
        runtime:
          files: ["${base-path}/pkg/**", "${base-path}/generators/**", "${base-path}/internal/runtime/**", "!$test"]
          list-mode: lax
          allow: [github.com/signalbox-dev/signalbox/internal/runtime, github.com/signalbox-dev/signalbox/internal/manifest]
          deny:
            - pkg: github.com/signalbox-dev/signalbox/internal
              desc: other modules use the runtime and the generator, which know no suite and no routing model
            - pkg: github.com/signalbox-dev/signalbox/zz_generated
              desc: generated code imports the runtime, never the reverse
        routing:
          files: ["${base-path}/internal/routing/**", "!$test"]
          deny:
            - pkg: k8s.io/client-go
              desc: the routing model uses no Kubernetes client
            - pkg: sigs.k8s.io/controller-runtime
              desc: the routing model uses no Kubernetes client
            - pkg: github.com/signalbox-dev/signalbox/internal/suites
              desc: suites import the routing model, never the reverse
            - pkg: github.com/signalbox-dev/signalbox/internal/dataplane
              desc: data planes import the routing model, never the reverse
            - pkg: github.com/signalbox-dev/signalbox/zz_generated
              desc: only commands import generated code
        suites:
          files: ["${base-path}/internal/suites/**", "!$test"]
          deny:
            - pkg: github.com/signalbox-dev/signalbox/internal/dataplane
              desc: suites reach a data plane only through the routing model
            - pkg: github.com/signalbox-dev/signalbox/zz_generated
              desc: generated code imports the suites, never the reverse
            - {pkg: sigs.k8s.io/controller-runtime/pkg/client, desc: no suite holds a client}
            - {pkg: k8s.io/client-go/kubernetes, desc: no suite holds a client}
            - {pkg: k8s.io/client-go/dynamic, desc: no suite holds a client}
            - {pkg: k8s.io/client-go/rest, desc: no suite holds a client}
        # No suite imports another. One that has packages of its own needs a rule of its own.
        suites-apart:
          files: ["${base-path}/internal/suites/**", "!${base-path}/internal/suites/alb/**", "!${base-path}/internal/suites/gateway/**", "!${base-path}/internal/suites/netbird/**", "!${base-path}/internal/suites/nginx/**", "!${base-path}/internal/suites/kong/**", "!$test"]
          list-mode: lax
          allow: [github.com/signalbox-dev/signalbox/internal/suites/shared]
          deny: &other-suites
            - pkg: github.com/signalbox-dev/signalbox/internal/suites
              desc: move what suites share to internal/suites/shared, or let the table pass it as a type argument
        alb-apart:
          files: ["${base-path}/internal/suites/alb/**", "!$test"]
          list-mode: lax
          allow: [github.com/signalbox-dev/signalbox/internal/suites/shared, github.com/signalbox-dev/signalbox/internal/suites/alb]
          deny: *other-suites
        alb-planning:
          files: ["${base-path}/internal/suites/alb/plan/**", "${base-path}/internal/suites/alb/wanted/**", "${base-path}/internal/suites/alb/stack/**", "!$test"]
          deny:
            - {pkg: context, desc: planning calls nothing}
            - {pkg: github.com/signalbox-dev/signalbox/internal/suites/alb/pass, desc: planning calls nothing}
        gateway-apart:
          files: ["${base-path}/internal/suites/gateway/**", "!$test"]
          list-mode: lax
          allow: [github.com/signalbox-dev/signalbox/internal/suites/shared, github.com/signalbox-dev/signalbox/internal/suites/gateway/policy]
          deny: *other-suites
        netbird-apart:
          files: ["${base-path}/internal/suites/netbird/**", "!$test"]
          list-mode: lax
          allow: [github.com/signalbox-dev/signalbox/internal/suites/shared, github.com/signalbox-dev/signalbox/internal/suites/netbird]
          deny: *other-suites
        nginx-apart:
          files: ["${base-path}/internal/suites/nginx/**", "!$test"]
          list-mode: lax
          allow: [github.com/signalbox-dev/signalbox/internal/suites/shared, github.com/signalbox-dev/signalbox/internal/suites/nginx]
          deny: *other-suites
        # The compiler refuses cycles. These keep the nginx suite's lower packages from knowing where a setting was written.
        nginx-below-inputs:
          files: ["${base-path}/internal/suites/nginx/block/**", "${base-path}/internal/suites/nginx/firewall/**", "${base-path}/internal/suites/nginx/parse/**", "${base-path}/internal/suites/nginx/variable/**", "${base-path}/internal/suites/nginx/snippet/**", "!$test"]
          deny:
            - {pkg: github.com/signalbox-dev/signalbox/internal/suites/nginx/annotation, desc: it imports this package}
            - {pkg: github.com/signalbox-dev/signalbox/internal/suites/nginx/configmap, desc: it imports this package}
            - {pkg: github.com/signalbox-dev/signalbox/internal/suites/shared/draft, desc: only the suite's root changes an Ingress's routes}
        kong-apart:
          files: ["${base-path}/internal/suites/kong/**", "!$test"]
          list-mode: lax
          allow: [github.com/signalbox-dev/signalbox/internal/suites/shared, github.com/signalbox-dev/signalbox/internal/suites/kong]
          deny: *other-suites
        dataplanes:
          files: ["${base-path}/internal/dataplane/**", "!$test"]
          deny:
            - pkg: github.com/signalbox-dev/signalbox/internal/suites
              desc: data planes know only the routing model
            - pkg: github.com/signalbox-dev/signalbox/zz_generated
              desc: only commands import generated code
        # The proxy's stages import only later ones: listen, serve, match, steps, backend, answer.
        proxy-after-listen:
          files: ["${base-path}/internal/dataplane/proxy/serve/**", "${base-path}/internal/dataplane/proxy/match/**", "${base-path}/internal/dataplane/proxy/steps/**", "${base-path}/internal/dataplane/proxy/observe/**", "${base-path}/internal/dataplane/proxy/backend/**", "${base-path}/internal/dataplane/proxy/answer/**", "${base-path}/internal/dataplane/proxy/exchange/**", "${base-path}/internal/dataplane/proxy/budget/**", "${base-path}/internal/dataplane/proxy/shared/**", "${base-path}/internal/dataplane/proxy/pipeline/**", "${base-path}/internal/dataplane/proxy/rawsocket/**", "!$test"]
          deny:
            - {pkg: github.com/signalbox-dev/signalbox/internal/dataplane/proxy/listen, desc: a stage imports only later ones}
        proxy-after-serve:
          files: ["${base-path}/internal/dataplane/proxy/match/**", "${base-path}/internal/dataplane/proxy/steps/**", "${base-path}/internal/dataplane/proxy/observe/**", "${base-path}/internal/dataplane/proxy/backend/**", "${base-path}/internal/dataplane/proxy/answer/**", "${base-path}/internal/dataplane/proxy/exchange/**", "${base-path}/internal/dataplane/proxy/budget/**", "${base-path}/internal/dataplane/proxy/shared/**", "${base-path}/internal/dataplane/proxy/pipeline/**", "${base-path}/internal/dataplane/proxy/rawsocket/**", "!$test"]
          deny:
            - {pkg: github.com/signalbox-dev/signalbox/internal/dataplane/proxy/serve, desc: a stage imports only later ones}
        proxy-after-match:
          files: ["${base-path}/internal/dataplane/proxy/steps/**", "${base-path}/internal/dataplane/proxy/observe/**", "${base-path}/internal/dataplane/proxy/backend/**", "${base-path}/internal/dataplane/proxy/answer/**", "${base-path}/internal/dataplane/proxy/exchange/**", "${base-path}/internal/dataplane/proxy/budget/**", "${base-path}/internal/dataplane/proxy/shared/**", "${base-path}/internal/dataplane/proxy/pipeline/**", "${base-path}/internal/dataplane/proxy/rawsocket/**", "!$test"]
          deny:
            - {pkg: github.com/signalbox-dev/signalbox/internal/dataplane/proxy/match, desc: a stage imports only later ones}
        proxy-after-steps:
          files: ["${base-path}/internal/dataplane/proxy/backend/**", "${base-path}/internal/dataplane/proxy/answer/**", "${base-path}/internal/dataplane/proxy/exchange/**", "${base-path}/internal/dataplane/proxy/budget/**", "${base-path}/internal/dataplane/proxy/shared/**", "${base-path}/internal/dataplane/proxy/pipeline/**", "${base-path}/internal/dataplane/proxy/rawsocket/**", "!$test"]
          deny:
            - {pkg: github.com/signalbox-dev/signalbox/internal/dataplane/proxy/steps, desc: a stage imports only later ones}
            - {pkg: github.com/signalbox-dev/signalbox/internal/dataplane/proxy/observe, desc: a stage imports only later ones}
        proxy-after-backend:
          files: ["${base-path}/internal/dataplane/proxy/answer/**", "${base-path}/internal/dataplane/proxy/exchange/**", "${base-path}/internal/dataplane/proxy/budget/**", "${base-path}/internal/dataplane/proxy/shared/**", "${base-path}/internal/dataplane/proxy/pipeline/**", "${base-path}/internal/dataplane/proxy/rawsocket/**", "!$test"]
          deny:
            - {pkg: github.com/signalbox-dev/signalbox/internal/dataplane/proxy/backend, desc: a stage imports only later ones}
        proxy-after-answer:
          files: ["${base-path}/internal/dataplane/proxy/exchange/**", "${base-path}/internal/dataplane/proxy/budget/**", "${base-path}/internal/dataplane/proxy/shared/**", "${base-path}/internal/dataplane/proxy/pipeline/**", "${base-path}/internal/dataplane/proxy/rawsocket/**", "!$test"]
          deny:
            - {pkg: github.com/signalbox-dev/signalbox/internal/dataplane/proxy/answer, desc: a stage imports only later ones}
        product:
          files: ["!${base-path}/internal/test/**", "!$test"]
          deny:
            - pkg: github.com/signalbox-dev/signalbox/internal/test
              desc: test code stays out of the product
    errcheck:
      exclude-functions:
        - (net/http.ResponseWriter).Write
    gocritic:
      disabled-checks: [ifElseChain, singleCaseSwitch]
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: dot-imports
        - name: error-naming
        - name: error-return
        - name: errorf
        - name: increment-decrement
        - name: indent-error-flow
        - name: range
        - name: receiver-naming
        - name: superfluous-else
        - name: unreachable-code
        - name: var-declaration
  exclusions:
    generated: strict
    presets: [std-error-handling]
    rules:
      # Test helpers close bodies in cleanups, where the linter cannot follow them.
      - path: (_test\.go$|^internal/test/)
        linters: [bodyclose]
      # It cannot see a generic type's unexported methods being called through a generic interface.
      - path: ^pkg/(children/|derive/status\.go$)
        linters: [unused]
      # Kubernetes 1.18 has nothing newer.
      - path: ^internal/test/e2e/older/
        text: "SA1019: corev1.Endpoint"
      # Naming an embedded field can be the clearer spelling.
      - linters: [staticcheck]
        text: QF1008

formatters:
  enable: [gofmt, goimports]
  settings:
    goimports:
      local-prefixes: [github.com/signalbox-dev/signalbox]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
