import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongConsumer;

/** The benchmark's workloads on ThreadPoolExecutor. Timed work runs twice, and the first run warms the JVM. */
public class Peer {
    /** Counts its own tasks, so that they share no cache line. */
    static final class Worker extends Thread {
        /** The count, and a sink for results, in the middle of a padded array. */
        final AtomicLongArray cells = new AtomicLongArray(32);

        Worker(Runnable work) {
            super(work);
            setDaemon(true);
            WORKERS.add(this);
        }
    }

    static final Queue<Worker> WORKERS = new ConcurrentLinkedQueue<>();

    static void count(long result) {
        Worker me = (Worker) Thread.currentThread();
        me.cells.setPlain(17, result);
        me.cells.lazySet(16, me.cells.getPlain(16) + 1);
    }

    static long total() {
        return WORKERS.stream().mapToLong(worker -> worker.cells.get(16)).sum();
    }

    /** Submits from several threads, and returns the nanoseconds until exactly all the tasks have run. */
    static double time(long tasks, int producers, LongConsumer submit) throws Exception {
        long expected = total() + tasks, start = System.nanoTime();
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < producers; i++) {
            threads.add(new Thread(() -> {
                for (long number = 0; number < tasks / producers; number++) submit.accept(number);
            }));
            threads.get(i).start();
        }
        for (Thread thread : threads) thread.join();
        while (total() < expected) {
            if (System.nanoTime() - start > 120e9) throw new AssertionError("tasks were lost");
            LockSupport.parkNanos(250_000);
        }
        if (total() != expected) throw new AssertionError("tasks ran twice");
        return System.nanoTime() - start;
    }

    static ExecutorService fixed(int workers) {
        return Executors.newFixedThreadPool(workers, Worker::new);
    }

    static ExecutorService bounded(int workers) {
        RejectedExecutionHandler block = (task, pool) -> {
            try {
                pool.getQueue().put(task);
            } catch (InterruptedException interrupted) {
                throw new RejectedExecutionException(interrupted);
            }
        };
        return new ThreadPoolExecutor(workers, workers, 0, TimeUnit.SECONDS, new ArrayBlockingQueue<>(1024), Worker::new, block);
    }

    static ThreadPoolExecutor elastic(int max) {
        var pool = new ThreadPoolExecutor(max, max, 500, TimeUnit.MILLISECONDS, new LinkedBlockingQueue<>(), Worker::new);
        pool.allowCoreThreadTimeOut(true);
        return pool;
    }

    static double[] tiny(ExecutorService pool, int producers) throws Exception {
        return new double[] {time(1_000_000, producers, a -> {
            long b = a, c = a;
            pool.execute(() -> count(a + b + c));
        }) / 1e6};
    }

    static double[] joins(ExecutorService pool, int batch, double nanosPerUnit) throws Exception {
        long start = System.nanoTime(), tasks = 0;
        for (; System.nanoTime() - start < 300e6; tasks += batch) {
            List<Future<Long>> futures = new ArrayList<>(batch);
            for (long number = 0; number < batch; number++) {
                long a = number, b = a, c = a;
                futures.add(pool.submit(() -> a + b + c));
            }
            for (int number = 0; number < batch; number++) {
                if (futures.get(number).get() != 3L * number) throw new AssertionError("a wrong result");
            }
        }
        return new double[] {(System.nanoTime() - start) / nanosPerUnit / tasks};
    }

    static long spend(long rounds, long hash) {
        for (long round = 0; round < rounds; round++) hash = Long.rotateLeft((hash ^ round) * 0x9e3779b97f4a7c15L, 23);
        return hash;
    }

    static double[] sized(ExecutorService pool, long nanos) throws Exception {
        double fastest = Double.MAX_VALUE;
        for (int trial = 0; trial < 40; trial++) {
            fastest = Math.min(fastest, pool.submit(() -> {
                long start = System.nanoTime();
                count(spend(200_000, start));
                return System.nanoTime() - start;
            }).get());
        }
        long rounds = Math.round(200_000 * nanos / fastest), tasks = Math.min(600_000_000 / nanos, 500_000);
        double ideal = time(2, 1, seed -> pool.execute(() -> count(spend(50_000_000, seed)))) / 1e8 * rounds;
        double each = time(tasks, 1, number -> pool.execute(() -> count(spend(rounds, number)))) / tasks;
        return new double[] {each, 100 * (1 - ideal / each)};
    }

    static double[] paced(ExecutorService pool, int rate, int tasks) throws Exception {
        long[] delays = new long[tasks];
        var system = (com.sun.management.OperatingSystemMXBean) java.lang.management.ManagementFactory.getOperatingSystemMXBean();
        long cpu = system.getProcessCpuTime(), start = System.nanoTime();
        time(tasks, 1, number -> {
            long due = start + (number + 1) * 1_000_000_000L / rate;
            while (System.nanoTime() < due) {
                if (rate <= 1000) LockSupport.parkNanos(due - System.nanoTime());
            }
            long submitted = System.nanoTime();
            pool.execute(() -> count(delays[(int) number] = System.nanoTime() - submitted));
        });
        cpu = system.getProcessCpuTime() - cpu;
        Arrays.sort(delays);
        double[] all = {delays[tasks / 2] / 1e3, delays[tasks * 99 / 100] / 1e3, cpu / 1e3 / tasks};
        return rate <= 1000 ? all : Arrays.copyOf(all, 2);
    }

    static Runnable sleeping(long millis) {
        return () -> {
            long end = System.nanoTime() + millis * 1_000_000;
            while (System.nanoTime() < end) LockSupport.parkNanos(end - System.nanoTime());
            count(0);
        };
    }

    static double[] coldStart() throws Exception {
        ThreadPoolExecutor pool = elastic(256);
        double nanos = time(1_000, 1, number -> pool.execute(sleeping(10)));
        pool.shutdown();
        pool.awaitTermination(1, TimeUnit.MINUTES);
        return new double[] {nanos / 1e6};
    }

    static double[] trickle() throws Exception {
        ThreadPoolExecutor pool = elastic(64);
        time(64, 1, number -> pool.execute(sleeping(50)));
        time(120, 1, number -> {
            LockSupport.parkNanos(10_000_000);
            pool.execute(() -> count(0));
        });
        return new double[] {pool.getPoolSize()};
    }

    static double[] warmed(Callable<double[]> work) throws Exception {
        work.call();
        return work.call();
    }

    public static void main(String[] arguments) throws Exception {
        int[] numbers = Arrays.stream(arguments).skip(1).mapToInt(Integer::parseInt).toArray();
        int workers = numbers.length > 1 ? numbers[1] : 2;
        ExecutorService pool = arguments[0].equals("bounded") ? bounded(workers) : fixed(workers);
        System.out.println(Arrays.toString(switch (arguments[0]) {
            case "tiny", "bounded" -> warmed(() -> tiny(pool, numbers[0]));
            case "batch" -> warmed(() -> joins(pool, 5_000, 1));
            case "round-trip" -> warmed(() -> joins(pool, 1, 1e3));
            case "sized" -> warmed(() -> sized(pool, numbers[0]));
            case "paced" -> {
                warmed(() -> paced(pool, 50_000, 15_000));
                yield paced(pool, numbers[0], Math.min(numbers[0], 20_000));
            }
            case "cold-start" -> warmed(Peer::coldStart);
            case "trickle" -> trickle();
            default -> throw new IllegalArgumentException("no workload named " + arguments[0]);
        }));
    }
}
