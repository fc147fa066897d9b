# LDAP server: ready when an anonymous bind succeeds
#
# The bind shows that the server works, but not that it holds any data. The check then unbinds,
# so that the server does not log a lost connection.
#
# You supply: `tls` for port 636, or port 1389 for Bitnami's image. A server that forbids
#   anonymous binds answers with code 48. To accept that code, give
#   `ready: [{matches: '\x0a\x01[\x00\x30]'}]`.
# Source: RFC 4511, 4.1.9, 4.2 and 4.3
checks:
  ldap:
    tcp:
      address: localhost:389
      steps:
        - send: { hex: 30 0c 02 01 01 60 07 02 01 03 04 00 80 00 }
          until: '(?s-u)\x0a\x01.\x04'
        - send: { hex: 30 05 02 01 02 42 00 }
    ready:
      # The reply to message 1 is a bind response, whose result is 0.
      - matches: '(?s)\x02\x01\x01\x61.{1,5}\x0a\x01\x00\x04'
    tests:
      - name: success
        given:
          body: "0\x0c\x02\x01\x01a\x07\n\x01\0\x04\0\x04\0"
        expect: { ready: true }
      - name: unavailable
        given:
          body: "0\x0c\x02\x01\x01a\x07\n\x01\x34\x04\0\x04\0"
        expect: { ready: false }
