import org.apache.solr.embedded.JettyConfig;
import org.apache.solr.embedded.JettySolrRunner;

/** Runs Solr in Jetty, since Maven has its libraries and no start script. Usage: HOME PORT */
public class Node {
  public static void main(String[] args) throws Exception {
    var config = JettyConfig.builder().setContext("/solr").setPort(Integer.parseInt(args[1]));
    new JettySolrRunner(args[0], config.stopAtShutdown(true).build()).start();
  }
}
