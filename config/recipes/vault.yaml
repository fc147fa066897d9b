# Vault: ready when unsealed, as the active node or a standby
#
# A standby (429) and a performance standby (473) both serve clients, so they are ready. A
# disaster recovery secondary (472) and a standby that is cut off from the active node (474) are
# unready. So is a node that is uninitialized (501), sealed (503) or removed (530).
#
# This recipe never restarts Vault. A restart repairs none of these states, and leaves the node
# sealed. Each node is unsealed separately, so send the unseal keys to the pod and not to the
# Service.
#
# You supply: an https URL and `tls`, unless the listener sets tls_disable.
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet. The replicas must reach each other before they can be ready.
# Source: https://developer.hashicorp.com/vault/api-docs/system/health
# Source: github.com/hashicorp/vault, http/sys_health.go
x-pod:
  readyNeedsPeers: true
checks:
  vault:
    http:
      url: http://localhost:8200/v1/sys/health
      # The health page can wait for the storage backend; this path does not.
      alivePath: /
    ready:
      - status: [200, 429, 473]
      - json: $.initialized
        equals: true
      - json: $.sealed
        equals: false
    tests:
      - name: active
        given:
          body: '{"initialized": true, "sealed": false, "standby": false}'
        expect: { ready: true }
      - name: a standby serves despite its 429
        given:
          status: 429
          body: '{"initialized": true, "sealed": false, "standby": true}'
        expect: { ready: true }
      - name: a rate limit is a 429 too
        given:
          status: 429
          body: '{"errors": ["rate limit quota exceeded"]}'
        expect: { ready: false }
      - name: a disaster recovery secondary
        given:
          status: 472
          body: '{"initialized": true, "sealed": false, "standby": false}'
        expect: { ready: false }
      - name: a standby that is cut off
        given:
          status: 474
          body: '{"initialized": true, "sealed": false, "standby": true}'
        expect: { ready: false }
      - name: sealed
        given:
          status: 503
          body: '{"initialized": true, "sealed": true, "standby": true}'
        expect: { ready: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false }
