# HDFS NameNode: ready when active and out of safe mode
#
# The JMX page gives a 200 in every state. A standby or an observer turns writers away.
# A restart begins safe mode again, so any answer is live.
# You supply: port 50070 on Hadoop 2. On a large cluster this page is slow: raise
#   `timeout`.
# Warning: safe mode ends only once DataNodes have reported, so they need a Service with
#   publishNotReadyAddresses. A standby is never ready, which stalls a rolling update
#   and hides its web UI.
# Source: github.com/apache/hadoop, NameNodeStatusMXBean.java and HAServiceProtocol.java
checks:
  hadoop-namenode:
    http:
      url: http://localhost:9870/jmx?qry=Hadoop:*
      # The JMX page can wait for the namesystem lock; a static file does not.
      alivePath: /static/hadoop.css
    ready:
      - json: $.beans[?@.name == 'Hadoop:service=NameNode,name=NameNodeStatus'].State
        equals: active
      - json: $.beans[?@.name == 'Hadoop:service=NameNode,name=FSNamesystemState'].FSState
        equals: Operational
    live:
      - status: any
    drainWhen:
      - json: $.beans[?@.name == 'Hadoop:service=NameNode,name=NameNodeStatus'].State
        equals: stopping
    tests:
      - name: active, beside a gauge that is NaN
        given:
          body: |
            {"beans": [{"name": "Hadoop:service=NameNode,name=NameNodeStatus", "State": "active"},
                       {"name": "Hadoop:service=NameNode,name=FSNamesystemState", "FSState": "Operational", "Avg": NaN}]}
        expect: { ready: true, live: true, draining: false }
      - name: safe mode
        given:
          body: |
            {"beans": [{"name": "Hadoop:service=NameNode,name=NameNodeStatus", "State": "active"},
                       {"name": "Hadoop:service=NameNode,name=FSNamesystemState", "FSState": "safeMode"}]}
        expect: { ready: false, live: true, draining: false }
      - name: an observer
        given:
          body: |
            {"beans": [{"name": "Hadoop:service=NameNode,name=NameNodeStatus", "State": "observer"},
                       {"name": "Hadoop:service=NameNode,name=FSNamesystemState", "FSState": "Operational"}]}
        expect: { ready: false, live: true, draining: false }
      - name: stopping drains
        given:
          body: |
            {"beans": [{"name": "Hadoop:service=NameNode,name=NameNodeStatus", "State": "stopping"},
                       {"name": "Hadoop:service=NameNode,name=FSNamesystemState", "FSState": "Operational"}]}
        expect: { ready: false, live: true, draining: true }
      - name: still loading, with no beans
        given:
          body: '{"beans": []}'
        expect: { ready: false, live: true, draining: false }
      - name: an HTML error page is no reason to restart
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, live: true, draining: false }
