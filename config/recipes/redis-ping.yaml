# Redis: ready when PING gets PONG
#
# Any other reply (-LOADING, -BUSY, -NOAUTH, -MASTERDOWN, -MISCONF, -ERR) is unready. Redis is
# also unready while a slow command or CLIENT PAUSE keeps it from answering. A replica without
# its primary and a node of a failed cluster still say PONG. Use the redis recipe to catch
# those.
#
# This recipe never restarts Redis, because a restart would begin a load again, or lose unsaved
# writes. If you give your own `send` with an AUTH line, `until` reads past the +OK for that
# line.
#
# You supply: `redis: {password: ...}`, if Redis has a password that inject does not find. A
#   check with a `redis` key is based on the second check in this file.
# Source: github.com/redis/redis, src/server.c and src/networking.c
x-pod:
  needsLogin: true
  credentials:
    redis:
      - password: [REDIS_PASSWORD, VALKEY_PASSWORD, KEYDB_PASSWORD]
checks:
  redis-ping:
    tcp:
      address: localhost:6379
      send: "PING\r\n"
      until: '(?m)^(\+PONG|[^+\r\n].*)\r\n'
    ready:
      - oneOf: ["+PONG", "+OK\r\n+PONG"]
    tests:
      - name: pong
        given:
          body: "+PONG\r\n"
        expect: { ready: true }
      - name: pong after AUTH
        given:
          body: "+OK\r\n+PONG\r\n"
        expect: { ready: true }
      - name: loading
        given:
          body: "-LOADING wait\r\n"
        expect: { ready: false }
      - name: a wrong password
        given:
          body: "-WRONGPASS try again\r\n"
        expect: { ready: false }
      - name: a cut reply
        given:
          body: '+PON'
        expect: { ready: false }
  redis-ping-redis:
    redis: localhost:6379
    ready: []
