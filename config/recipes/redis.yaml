# Redis: ready when loaded, as a primary or a linked replica
#
# A PING is not enough, because a replica without its primary and a node of a failed cluster
# still say PONG. Redis refuses writes after a failed AOF write. After a failed snapshot it may
# refuse writes, and then it refuses PING too. During a slow command or CLIENT PAUSE, Redis does
# not answer at all.
#
# This recipe never restarts Redis, because a restart would begin a load again, or lose unsaved
# writes.
#
# `until` waits for an error line, or for the blank line that ends the second section. Redis
# sends the later replies together with that section. Outside a cluster, CLUSTER INFO gets a
# harmless error.
#
# You supply: `redis: {password: ...}`, if Redis has a password that inject does not find. The
#   user must be allowed to run INFO, PING and CLUSTER INFO. A check with a `redis` key is based
#   on the second check in this file.
# You supply: for a cluster, publishNotReadyAddresses on the headless Service, and
#   podManagementPolicy: Parallel on the StatefulSet. The nodes serve no key until they have
#   reached each other.
# Source: github.com/redis/redis, src/server.c and src/commands/info.json
x-pod:
  # The cluster bus.
  peerPort: 16379
  needsLogin: true
  credentials:
    redis:
      - password: [REDIS_PASSWORD, VALKEY_PASSWORD, KEYDB_PASSWORD]
checks:
  redis:
    tcp:
      address: localhost:6379
      send: "INFO persistence\r\nINFO replication\r\nCLUSTER INFO\r\nPING\r\n"
      until: '(?m)^-.*\r\n|^# Replication\r\n([^\r\n]+\r\n)*\r\n'
    ready:
      - any:
          - not:
              matches: '(?m)^-'
          - contains: +PONG
      - not:
          contains: cluster_state:fail
      - matches: '(?m)^loading:0\r?$'
      - matches: '(?m)^(role:master|master_link_status:up)\r?$'
      - not:
          contains: aof_last_write_status:err
      - any:
          - not:
              contains: rdb_last_bgsave_status:err
          - contains: +PONG
    tests:
      - name: a primary
        given:
          body: "$26\r\n# Persistence\r\nloading:0\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n\r\n"
        expect: { ready: true }
      - name: a linked replica
        given:
          body: "$26\r\n# Persistence\r\nloading:0\r\n\r\n$50\r\n# Replication\r\nrole:slave\r\nmaster_link_status:up\r\n\r\n"
        expect: { ready: true }
      - name: a replica without its primary
        given:
          body: "$26\r\n# Persistence\r\nloading:0\r\n\r\n$52\r\n# Replication\r\nrole:slave\r\nmaster_link_status:down\r\n\r\n"
        expect: { ready: false }
      - name: async_loading is another field
        given:
          body: "$43\r\n# Persistence\r\nloading:1\r\nasync_loading:0\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n\r\n"
        expect: { ready: false }
      - name: a failed snapshot
        given:
          body: "$54\r\n# Persistence\r\nloading:0\r\nrdb_last_bgsave_status:err\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n\r\n"
        expect: { ready: false }
      - name: a failed snapshot that does not stop writes
        given:
          body: "$54\r\n# Persistence\r\nloading:0\r\nrdb_last_bgsave_status:err\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n\r\n+PONG\r\n"
        expect: { ready: true }
      - name: a server that is in no cluster
        given:
          body: "$26\r\n# Persistence\r\nloading:0\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n\r\n-ERR cluster support disabled\r\n+PONG\r\n"
        expect: { ready: true }
      - name: a failed cluster
        given:
          body: "$26\r\n# Persistence\r\nloading:0\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n\r\n$20\r\ncluster_state:fail\r\n\r\n+PONG\r\n"
        expect: { ready: false }
      - name: an error reply
        given:
          body: "-NOAUTH log in first\r\n"
        expect: { ready: false }
      - name: a cut reply
        given:
          body: "$26\r\n# Persistence\r\nloading:0\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n"
        expect: { ready: false }
  redis-redis:
    redis:
      address: localhost:6379
      command: INFO
    ready:
      - json: $.loading
        equals: 0
      - any:
          - json: $.role
            equals: master
          - json: $.master_link_status
            equals: up
      - json: $.aof_last_write_status
        equals: ok
        unknown: pass
      - json: $.cluster_state
        equals: ok
        unknown: pass
      - json: $.ping
        equals: PONG
        unknown: pass
    tests:
      - name: a primary
        given:
          body: '{"loading": 0, "role": "master", "aof_last_write_status": "ok"}'
        expect: { ready: true }
      - name: a replica without its primary
        given:
          body: '{"loading": 0, "role": "slave", "master_link_status": "down"}'
        expect: { ready: false }
      - name: a failed cluster
        given:
          body: '{"loading": 0, "role": "master", "cluster_state": "fail"}'
        expect: { ready: false }
