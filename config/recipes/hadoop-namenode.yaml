# HDFS NameNode: ready when loaded, unless it is held in safe mode
#
# The JMX page answers 200 in every state. A standby or an observer is ready, because clients
# find the active node themselves, and an unready standby would stall every rolling update.
#
# Safe mode at start-up is ready too, because it ends only after the DataNodes have reported
# through the Service. Safe mode that an operator or a full disk has caused is unready.
#
# You supply: port 50070 on Hadoop 2. On a large cluster this page is slow, so raise `timeout`.
# Source: github.com/apache/hadoop, NameNodeStatusMXBean.java, HAServiceProtocol.java and
#   BlockManagerSafeMode.java
checks:
  hadoop-namenode:
    http:
      url: http://localhost:9870/jmx?qry=Hadoop:*
      # The JMX page can wait for the namesystem lock; a static file does not.
      alivePath: /static/hadoop.css
    ready:
      - json: $.beans[?@.name == 'Hadoop:service=NameNode,name=NameNodeStatus'].State
        oneOf: [active, standby, observer]
      - any:
          - json: $.beans[?@.name == 'Hadoop:service=NameNode,name=FSNamesystemState'].FSState
            equals: Operational
          - json: $.beans[?@.name == 'Hadoop:service=NameNode,name=NameNodeInfo'].Safemode
            contains: turned off automatically
    drainWhen:
      - json: $.beans[?@.name == 'Hadoop:service=NameNode,name=NameNodeStatus'].State
        equals: stopping
    tests:
      - name: active, beside a gauge that is NaN
        given:
          body: |
            {"beans": [{"name": "Hadoop:service=NameNode,name=NameNodeStatus", "State": "active"},
                       {"name": "Hadoop:service=NameNode,name=FSNamesystemState", "FSState": "Operational", "Avg": NaN}]}
        expect: { ready: true, draining: false }
      - name: safe mode that waits for DataNodes
        given:
          body: |
            {"beans": [{"name": "Hadoop:service=NameNode,name=NameNodeStatus", "State": "active"},
                       {"name": "Hadoop:service=NameNode,name=FSNamesystemState", "FSState": "safeMode"},
                       {"name": "Hadoop:service=NameNode,name=NameNodeInfo",
                        "Safemode": "Safe mode is ON. The reported blocks 0 has reached the threshold 0.9990 of total blocks 0. The number of live datanodes 0 needs an additional 1 live datanodes to reach the minimum number 1.\nSafe mode will be turned off automatically once the thresholds have been reached."}]}
        expect: { ready: true, draining: false }
      - name: the safe mode of a full disk
        given:
          body: |
            {"beans": [{"name": "Hadoop:service=NameNode,name=NameNodeStatus", "State": "active"},
                       {"name": "Hadoop:service=NameNode,name=FSNamesystemState", "FSState": "safeMode"},
                       {"name": "Hadoop:service=NameNode,name=NameNodeInfo",
                        "Safemode": "Safe mode is ON. Resources are low on NN. Please add or free up more resourcesthen turn off safe mode manually."}]}
        expect: { ready: false, draining: false }
      - name: any other safe mode
        given:
          body: |
            {"beans": [{"name": "Hadoop:service=NameNode,name=NameNodeStatus", "State": "active"},
                       {"name": "Hadoop:service=NameNode,name=FSNamesystemState", "FSState": "safeMode"}]}
        expect: { ready: false, draining: false }
      - name: a standby
        given:
          body: |
            {"beans": [{"name": "Hadoop:service=NameNode,name=NameNodeStatus", "State": "standby"},
                       {"name": "Hadoop:service=NameNode,name=FSNamesystemState", "FSState": "Operational"}]}
        expect: { ready: true, draining: false }
      - name: stopping drains
        given:
          body: |
            {"beans": [{"name": "Hadoop:service=NameNode,name=NameNodeStatus", "State": "stopping"},
                       {"name": "Hadoop:service=NameNode,name=FSNamesystemState", "FSState": "Operational"}]}
        expect: { ready: false, draining: true }
      - name: still loading, with no beans
        given:
          body: '{"beans": []}'
        expect: { ready: false, draining: false }
      - name: an HTML error page
        given:
          status: 502
          body: '<html><h1>Something went wrong</h1></html>'
        expect: { ready: false, draining: false }
