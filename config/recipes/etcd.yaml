# etcd: ready when /health says true
#
# /health passes if the member has no alarm, knows a leader and can read. The check ignores the
# NOSPACE alarm, as etcd's own /readyz does. That alarm affects the whole cluster, reads still
# work, and you clear it through the Service.
#
# This recipe never restarts etcd. A restart clears no alarm, and makes a lost quorum worse. A
# member that starts without a quorum does not answer at all.
#
# You supply: with client TLS on, either an https URL and `tls`, or the address from
#   --listen-metrics-urls.
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet. The replicas must reach each other before they can be ready.
# Source: github.com/etcd-io/etcd, server/etcdserver/api/etcdhttp/health.go
x-pod:
  readyNeedsPeers: true
checks:
  etcd:
    http:
      url: http://localhost:2379/health?exclude=NOSPACE
      # /health hangs on a member that has just lost its quorum.
      alivePath: /version
    ready:
      - json: $.health
        equals: "true"
    tests:
      - name: healthy
        given:
          body: '{"health": "true"}'
        expect: { ready: true }
      - name: no quorum
        given:
          status: 503
          body: '{"health": "false", "reason": "RAFT NO LEADER"}'
        expect: { ready: false }
      - name: an alarm
        given:
          status: 503
          body: '{"health": "false", "reason": "ALARM CORRUPT"}'
        expect: { ready: false }
      - name: false fails whatever the status
        given:
          body: '{"health": "false"}'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
