# Lets Envoy finish its requests before it is stopped.
#
# The recipe tells Envoy to drain. The second check then waits until no listener has a request in
# flight. It leaves out the admin listener, where the check's own request is always in flight.
checks:
  envoy:
    recipe: envoy
  requests:
    http: http://localhost:9901/stats/prometheus?filter=downstream_rq_active
    idleWhen:
      - metric: envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix!="admin"}
        equals: 0
        unknown: pass
    tests:
      - name: a request in flight
        given:
          body: |
            envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix="admin"} 1
            envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix="ingress"} 2
        expect: { idle: false }
      - name: only the check's own request
        given:
          body: |
            envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix="admin"} 1
            envoy_http_downstream_rq_active{envoy_http_conn_manager_prefix="ingress"} 0
        expect: { idle: true }
