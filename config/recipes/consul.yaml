# Consul: ready when the agent knows a leader
#
# The body is the leader's address, as one JSON string. With no leader the string is empty, and
# the status is still 200. This recipe never restarts Consul, because a restart would only delay
# the election.
#
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet. The replicas must reach each other before they can be ready.
# Source: github.com/hashicorp/consul, agent/status_endpoint.go
x-pod:
  readyNeedsPeers: true
checks:
  consul:
    http:
      url: http://localhost:8500/v1/status/leader
      # A client agent asks a server for the leader, and waits while they are down.
      alivePath: /
    ready:
      - json: $
        matches: '^\S+:[0-9]+$'
    tests:
      - name: a leader
        given:
          body: '"192.0.2.7:8300"'
        expect: { ready: true }
      - name: a leader on IPv6
        given:
          body: '"[2001:db8::7]:8300"'
        expect: { ready: true }
      - name: no leader comes with a 200
        given:
          body: '""'
        expect: { ready: false }
      - name: no servers
        given:
          status: 500
          body: 'No known Consul servers'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
