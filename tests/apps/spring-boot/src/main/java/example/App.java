package example;

import java.util.Map;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Phaser;
import java.util.concurrent.atomic.AtomicLong;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.web.bind.annotation.GetMapping;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** A queue consumer whose one worker can be made to deadlock. Actuator goes on saying UP. */
@SpringBootApplication
@RestController
public class App {
  private static final class Orders {}

  private static final class Stock {}

  private final ExecutorService worker =
      Executors.newSingleThreadExecutor(job -> new Thread(job, "worker"));
  private final AtomicLong queued = new AtomicLong();
  private final AtomicLong done = new AtomicLong();

  public static void main(String[] args) {
    SpringApplication.run(App.class, args);
  }

  @GetMapping("/status")
  Map<String, Long> status() {
    return Map.of("queued", queued.get(), "done", done.get());
  }

  /** Queues one job. */
  @PostMapping("/jobs")
  void addJob() {
    queued.incrementAndGet();
    worker.execute(() -> {
      done.incrementAndGet();
      queued.decrementAndGet();
    });
  }

  /** Has the worker and a second thread take two locks in opposite orders. */
  @PostMapping("/deadlock")
  void deadlock() {
    var orders = new Orders();
    var stock = new Stock();
    var eachHasOne = new Phaser(2);
    worker.execute(() -> lockBoth(orders, stock, eachHasOne));
    new Thread(() -> lockBoth(stock, orders, eachHasOne), "auditor").start();
  }

  private static void lockBoth(Object first, Object second, Phaser eachHasOne) {
    synchronized (first) {
      eachHasOne.arriveAndAwaitAdvance();
      synchronized (second) {
        throw new IllegalStateException("the threads did not deadlock");
      }
    }
  }
}
