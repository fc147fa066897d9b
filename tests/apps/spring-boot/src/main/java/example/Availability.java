package example;

import java.io.IOException;
import org.springframework.boot.ApplicationArguments;
import org.springframework.boot.ApplicationRunner;
import org.springframework.boot.availability.AvailabilityChangeEvent;
import org.springframework.boot.availability.LivenessState;
import org.springframework.boot.availability.ReadinessState;
import org.springframework.context.ApplicationContext;
import org.springframework.context.event.ContextRefreshedEvent;
import org.springframework.context.event.EventListener;
import org.springframework.web.bind.annotation.PathVariable;
import org.springframework.web.bind.annotation.PostMapping;
import org.springframework.web.bind.annotation.RestController;

/** Puts the app into each state that Actuator reports. */
@RestController
class Availability implements ApplicationRunner {
  private final ApplicationContext context;

  Availability(ApplicationContext context) {
    this.context = context;
  }

  /** Runs once the port is open, and before the app counts as started. */
  @EventListener(ContextRefreshedEvent.class)
  void fillCaches() throws IOException {
    pause("filling caches");
  }

  /** Runs once the app counts as started, and before it takes traffic. */
  @Override
  public void run(ApplicationArguments arguments) throws IOException {
    pause("warming up");
  }

  /** With --slow-start, waits for a byte on standard input. */
  private void pause(String step) throws IOException {
    if (context.getBean(ApplicationArguments.class).containsOption("slow-start")) {
      System.out.println(step);
      System.in.read();
    }
  }

  @PostMapping("/liveness/{state}")
  void setLiveness(@PathVariable LivenessState state) {
    AvailabilityChangeEvent.publish(context, state);
  }

  @PostMapping("/readiness/{state}")
  void setReadiness(@PathVariable ReadinessState state) {
    AvailabilityChangeEvent.publish(context, state);
  }
}
