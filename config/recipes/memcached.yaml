# memcached: ready when it answers the version command
#
# An error reply, such as too many connections, is unready. This recipe never restarts
# memcached, because a restart would empty the cache.
#
# You supply: a server that accepts the text protocol without a login.
# Source: github.com/memcached/memcached, doc/protocol.txt, memcached.c and proto_text.c
checks:
  memcached:
    tcp:
      address: localhost:11211
      send: "version\r\n"
      until: '\r\n'
    ready:
      - matches: '^VERSION \S'
    tests:
      - name: serving
        given:
          body: "VERSION 1.5.0\r\n"
        expect: { ready: true }
      - name: an error line
        given:
          body: "SERVER_ERROR out of memory\r\n"
        expect: { ready: false }
      - name: VERSION must begin the reply
        given:
          body: "ERROR VERSION unknown\r\n"
        expect: { ready: false }
      - name: a cut reply
        given:
          body: 'VERSION 1'
        expect: { ready: false }
