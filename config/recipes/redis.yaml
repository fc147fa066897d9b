# Redis: ready when loaded, as a primary or a linked replica
#
# A replica without its primary still answers PING, with stale data or none. After a
# failed AOF write Redis refuses writes. After a failed snapshot it may, and then it
# refuses PING too. Any reply is live, an error too: a restart would begin a load again,
# or lose unsaved writes. `until` waits for an error line or for the blank line that ends
# the second section, which Redis writes together with its reply to PING.
# You supply: if Redis has a password, a `send` that begins with an AUTH line, for a
#   user who may run INFO and PING. For Sentinel, use redis-ping.
# Source: github.com/redis/redis, src/server.c and src/commands/info.json
checks:
  redis:
    tcp:
      address: localhost:6379
      send: "INFO persistence\r\nINFO replication\r\nPING\r\n"
      until: '(?m)^-.*\r\n|^# Replication\r\n([^\r\n]+\r\n)*\r\n'
    ready:
      - not:
          matches: '(?m)^-'
      - matches: '(?m)^loading:0\r?$'
      - matches: '(?m)^(role:master|master_link_status:up)\r?$'
      - not:
          contains: aof_last_write_status:err
      - any:
          - not:
              contains: rdb_last_bgsave_status:err
          - contains: +PONG
    live: []
    tests:
      - name: a primary
        given:
          body: "$26\r\n# Persistence\r\nloading:0\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n\r\n"
        expect: { ready: true, live: true }
      - name: a linked replica
        given:
          body: "$26\r\n# Persistence\r\nloading:0\r\n\r\n$50\r\n# Replication\r\nrole:slave\r\nmaster_link_status:up\r\n\r\n"
        expect: { ready: true, live: true }
      - name: a replica without its primary
        given:
          body: "$26\r\n# Persistence\r\nloading:0\r\n\r\n$52\r\n# Replication\r\nrole:slave\r\nmaster_link_status:down\r\n\r\n"
        expect: { ready: false, live: true }
      - name: async_loading is another field
        given:
          body: "$43\r\n# Persistence\r\nloading:1\r\nasync_loading:0\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n\r\n"
        expect: { ready: false, live: true }
      - name: a failed snapshot
        given:
          body: "$54\r\n# Persistence\r\nloading:0\r\nrdb_last_bgsave_status:err\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n\r\n"
        expect: { ready: false, live: true }
      - name: a failed snapshot that does not stop writes
        given:
          body: "$54\r\n# Persistence\r\nloading:0\r\nrdb_last_bgsave_status:err\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n\r\n+PONG\r\n"
        expect: { ready: true, live: true }
      - name: an error reply
        given:
          body: "-NOAUTH log in first\r\n"
        expect: { ready: false, live: true }
      - name: a cut reply
        given:
          body: "$26\r\n# Persistence\r\nloading:0\r\n\r\n$28\r\n# Replication\r\nrole:master\r\n"
        expect: { ready: false, live: false }
