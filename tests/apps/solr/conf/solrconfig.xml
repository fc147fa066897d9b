<config>
  <luceneMatchVersion>9.12</luceneMatchVersion>
  <schemaFactory class="ClassicIndexSchemaFactory"/>
  <updateHandler class="solr.DirectUpdateHandler2">
    <updateLog/>
  </updateHandler>
  <requestHandler name="/select" class="solr.SearchHandler"/>
  <requestHandler name="/admin/ping" class="solr.PingRequestHandler">
    <lst name="invariants">
      <str name="q">*:*</str>
    </lst>
    <str name="healthcheckFile">server-enabled.txt</str>
  </requestHandler>
</config>
