import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;

/** A job that needs one slot. */
public class Job {
  public static void main(String[] arguments) throws Exception {
    var environment = StreamExecutionEnvironment.getExecutionEnvironment();
    environment.fromSequence(1, 10).print();
    environment.execute("count");
  }
}
