# AMQP 0-9-1 broker: ready when it starts a connection
#
# The check sends the protocol's header, and the broker answers with Connection.Start before any
# login. RabbitMQ also answers during a resource alarm, so consumers can still connect and
# relieve the alarm. RabbitMQ closes the port during maintenance. A restart would end the
# maintenance, so this recipe never restarts the broker.
#
# You supply: `tls` for port 5671. RabbitMQ logs each check, so set an `interval` to keep its
#   log short.
# You supply: publishNotReadyAddresses on the headless Service, and podManagementPolicy: Parallel
#   on the StatefulSet. The replicas must reach each other before they can be ready.
# Source: AMQP 0-9-1, 2.2.4 and 4.2
x-pod:
  readyNeedsPeers: true
checks:
  amqp:
    tcp:
      address: localhost:5672
      send: { hex: 41 4d 51 50 00 00 09 01 }
      # The end of a frame, or the header of a version that the broker would rather speak.
      until: '(?s-u)\xce$|^AMQP.{4}'
    ready:
      # A method frame on channel 0, its size, and then class 10 and method 10.
      - matches: '(?s)^\x01\x00\x00.{1,4}\x00\x0a\x00\x0a'
    tests:
      - name: another version
        given:
          body: "AMQP\0\x01\0\0"
        expect: { ready: false }
