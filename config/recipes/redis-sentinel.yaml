# Redis Sentinel: ready when enough Sentinels could fail over
#
# A PING is not enough. A Sentinel that is cut off from the others still says PONG, and may name
# a primary that has been replaced.
#
# You supply: your own `command`, if the primary is not named mymaster.
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy:
#   Parallel on the StatefulSet. The replicas must reach each other before they can be ready.
# Source: github.com/redis/redis, src/sentinel.c
x-pod:
  readyNeedsPeers: true
  needsLogin: true
  credentials:
    redis:
      - password: [REDIS_SENTINEL_PASSWORD, VALKEY_SENTINEL_PASSWORD, REDIS_PASSWORD, VALKEY_PASSWORD]
checks:
  redis-sentinel:
    redis:
      address: localhost:26379
      command: SENTINEL CKQUORUM mymaster
    ready:
      - json: $
        matches: '^OK '
    tests:
      - name: a quorum
        given:
          body: '"OK 3 usable Sentinels. Quorum and failover authorization can be reached"'
        expect: { ready: true }
      - name: any other reply
        given:
          body: '"PONG"'
        expect: { ready: false }
