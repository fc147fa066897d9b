# Envoy: ready when the admin port says LIVE
#
# This recipe never restarts Envoy. PRE_INITIALIZING and INITIALIZING mean that Envoy waits for
# its control plane. DRAINING follows POST /healthcheck/fail, and a restart would cut the
# connections that are draining. A large config update can stall the admin port while traffic
# still flows.
#
# Before the pod stops, the sidecar tells Envoy to drain. Envoy then asks each client to close
# its connection.
#
# You supply: an admin listener. Envoy has no default admin port, but 9901 is usual. To make the
#   drain wait for requests in flight too, start from config/drain-envoy.yaml.
# Source: github.com/envoyproxy/envoy, source/server/admin/server_info_handler.cc and
#   source/server/utils.cc
drain:
  notify:
    http:
      url: http://localhost:9901/healthcheck/fail
      method: POST
x-pod:
  sidePort: true
checks:
  envoy:
    http: http://localhost:9901/ready
    ready:
      - equals: LIVE
    drainWhen:
      - equals: DRAINING
    tests:
      - name: live
        given:
          body: 'LIVE'
        expect: { ready: true, draining: false }
      - name: initializing is not a drain
        given:
          status: 503
          body: "INITIALIZING\n"
        expect: { ready: false, draining: false }
      - name: draining
        given:
          status: 503
          body: 'DRAINING'
        expect: { ready: false, draining: true }
      - name: an empty 200 from another listener
        given:
          body: ''
        expect: { ready: false, draining: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, draining: false }
