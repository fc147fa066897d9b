# SMTP server: ready when it greets with 220
#
# The server speaks first. A greeting can have several lines, and the last line has no hyphen
# after its code. A refusal (421 or 554) is unready. 421 can mean "busy" as well as "shutting
# down", so it does not start a drain.
#
# You supply: `tls` for a port that begins with TLS, such as 465. Give a longer `timeout` for a
#   server that delays its greeting on purpose.
# Source: D. J. Bernstein, "SMTP: Simple Mail Transfer Protocol", Greetings
# Source: https://docs.rs/smtp-codec/latest/smtp_codec/parse/response/index.html
checks:
  smtp:
    tcp:
      address: localhost:25
      until: '(?m)^[0-9]{3}( .*)?\r?\n'
      aliveIfConnects: true
    ready:
      - matches: '^(220-.*\n)*220( .*)?$'
    tests:
      - name: a greeting
        given:
          body: "220 relay.test\r\n"
        expect: { ready: true }
      - name: several lines, the last one bare
        given:
          body: "220-relay.test\r\n220\r\n"
        expect: { ready: true }
      - name: a refusal after a first line of 220
        given:
          body: "220-relay.test\r\n421 busy\r\n"
        expect: { ready: false }
      - name: 220 elsewhere in a refusal
        given:
          body: "554 220 is not for you\r\n"
        expect: { ready: false }
      - name: no final line
        given:
          body: "220-relay.test\r\n"
        expect: { ready: false }
