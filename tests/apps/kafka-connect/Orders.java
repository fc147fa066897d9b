import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;
import org.apache.kafka.common.config.ConfigDef;
import org.apache.kafka.connect.connector.Task;
import org.apache.kafka.connect.errors.ConnectException;
import org.apache.kafka.connect.source.SourceConnector;
import org.apache.kafka.connect.source.SourceRecord;
import org.apache.kafka.connect.source.SourceTask;

/** A source connector with one task, which fails when the file in `source` is gone. */
public class Orders extends SourceConnector {
  private Map<String, String> config;

  public void start(Map<String, String> config) {
    this.config = config;
  }

  public Class<? extends Task> taskClass() {
    return Reader.class;
  }

  public List<Map<String, String>> taskConfigs(int most) {
    return List.of(config);
  }

  public ConfigDef config() {
    return new ConfigDef();
  }

  public String version() {
    return "1";
  }

  public void stop() {}

  public static class Reader extends SourceTask {
    private Path source;

    public void start(Map<String, String> config) {
      source = Path.of(config.get("source"));
    }

    public List<SourceRecord> poll() throws InterruptedException {
      Thread.sleep(100);
      if (!Files.exists(source)) {
        throw new ConnectException("the source is gone");
      }
      return null;
    }

    public String version() {
      return "1";
    }

    public void stop() {}
  }
}
