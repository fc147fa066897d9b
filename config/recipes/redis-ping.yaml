# Redis: ready when PING gets PONG
#
# Any other reply (-LOADING, -BUSY, -NOAUTH, -MASTERDOWN, -MISCONF, -ERR) is unready, and
# so is the silence of a slow command or CLIENT PAUSE. A restart would begin a load again,
# or lose unsaved writes. A replica without its primary and a failed cluster still say
# PONG; the redis recipe sees those.
# `until` reads past the +OK of an AUTH line in a `send` of your own.
# You supply: if Redis has a password that inject does not find, `redis: {password: ...}`. That
#   source starts from the second check below.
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
