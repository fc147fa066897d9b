# MQTT broker: ready when it accepts a connection
#
# The check connects with an empty client id, so it never displaces a real client. It then
# disconnects, so that the broker does not log a lost connection.
#
# You supply: `tls` for port 8883. A broker that requires a login answers with code 4 or 5. To
#   accept those codes, give `ready: [{matches: '\x02\x00[\x00\x04\x05]$'}]`.
# Source: MQTT 3.1.1, 3.1, 3.2 and 3.14
checks:
  mqtt:
    tcp:
      address: localhost:1883
      steps:
        - send: { hex: 10 0c 00 04 4d 51 54 54 04 02 00 0a 00 00 }
          until: '(?s-u)^.{4}'
        - send: { hex: e0 00 }
    ready:
      # CONNACK with the code 0. Its first byte is a space, which rules do not see.
      - matches: '^\x02\x00\x00$'
    tests:
      - name: accepted
        given:
          body: " \x02\0\0"
        expect: { ready: true }
      - name: unavailable
        given:
          body: " \x02\0\x03"
        expect: { ready: false }
