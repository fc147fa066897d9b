# NATS: ready when it greets with INFO
#
# The greeting comes before any login, and the server logs nothing when a client leaves after
# it. The server closes this port in lame duck mode. The greeting says nothing about JetStream.
# To check JetStream, call /healthz on the monitoring port.
#
# Source: https://docs.nats.io/reference/reference-protocols/nats-protocol
checks:
  nats:
    tcp:
      address: localhost:4222
      until: '\r\n'
    ready:
      - matches: '^INFO \{'
    tests:
      - name: a greeting
        given:
          body: "INFO {\"server_id\":\"N1\",\"auth_required\":true}\r\n"
        expect: { ready: true }
      - name: an error
        given:
          body: "-ERR 'maximum connections exceeded'\r\n"
        expect: { ready: false }
