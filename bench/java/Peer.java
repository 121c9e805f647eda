import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.concurrent.locks.LockSupport;
import java.util.function.LongConsumer;
import java.util.function.LongFunction;
import java.util.function.ToLongFunction;

/** The benchmark's workloads on the JDK's pools. Timed work first runs untimed, to warm the JVM. */
public class Peer {
    enum Kind { ThreadPoolExecutor, ForkJoinPool }

    /** A sample ends at either limit, as on the Rust side. */
    static final long SAMPLE_TASKS = 1_000_000, SAMPLE_NANOS = 250_000_000;

    /** Each thread counts its own tasks, so that they share no cache line. */
    static final Queue<AtomicLongArray> COUNTERS = new ConcurrentLinkedQueue<>();

    /** The count, and a sink for results, go in the middle of a padded array. */
    static AtomicLongArray newCells() {
        var cells = new AtomicLongArray(32);
        COUNTERS.add(cells);
        return cells;
    }

    static final class Worker extends Thread {
        final AtomicLongArray cells = newCells();

        Worker(Runnable work) {
            super(work);
            setDaemon(true);
        }
    }

    static final class ForkJoinWorker extends ForkJoinWorkerThread {
        final AtomicLongArray cells = newCells();

        ForkJoinWorker(ForkJoinPool pool) {
            super(pool);
        }
    }

    /** A thread that waits for a ForkJoinTask may run it. Only the main thread waits so. */
    static final AtomicLongArray MAIN_CELLS = newCells();

    static void count(long result) {
        Thread me = Thread.currentThread();
        var cells = me instanceof Worker worker ? worker.cells : me instanceof ForkJoinWorker worker ? worker.cells : MAIN_CELLS;
        cells.setPlain(17, result);
        cells.lazySet(16, cells.getPlain(16) + 1);
    }

    static long total() {
        long total = 0;
        for (var cells : COUNTERS) total += cells.get(16);
        return total;
    }

    static long cpuNanos() {
        var system = java.lang.management.ManagementFactory.getOperatingSystemMXBean();
        return ((com.sun.management.OperatingSystemMXBean) system).getProcessCpuTime();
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
        awaitTotal(expected, start);
        return System.nanoTime() - start;
    }

    static void awaitTotal(long expected, long start) {
        while (total() < expected) {
            if (System.nanoTime() - start > 120e9) throw new AssertionError("tasks were lost");
            LockSupport.parkNanos(250_000);
        }
        if (total() != expected) throw new AssertionError("tasks ran twice");
    }

    /** For tasks that are never joined, for which ForkJoinPool's docs advise asyncMode. */
    static ExecutorService forEvents(Kind kind, int workers) {
        if (kind == Kind.ForkJoinPool) return new ForkJoinPool(workers, ForkJoinWorker::new, null, true);
        return Executors.newFixedThreadPool(workers, Worker::new);
    }

    static ExecutorService forJoins(Kind kind, int workers) {
        if (kind == Kind.ForkJoinPool) return new ForkJoinPool(workers, ForkJoinWorker::new, null, false);
        return Executors.newFixedThreadPool(workers, Worker::new);
    }

    static ExecutorService bounded(int workers, int capacity) {
        RejectedExecutionHandler block = (task, pool) -> {
            try {
                pool.getQueue().put(task);
            } catch (InterruptedException interrupted) {
                throw new RejectedExecutionException(interrupted);
            }
        };
        return new ThreadPoolExecutor(workers, workers, 0, TimeUnit.SECONDS, new ArrayBlockingQueue<>(capacity), Worker::new, block);
    }

    static ExecutorService elastic(Kind kind, int max) {
        if (kind == Kind.ForkJoinPool) {
            return new ForkJoinPool(max, ForkJoinWorker::new, null, true, 0, max, 1, null, 500, TimeUnit.MILLISECONDS);
        }
        var pool = new ThreadPoolExecutor(max, max, 500, TimeUnit.MILLISECONDS, new LinkedBlockingQueue<>(), Worker::new);
        pool.allowCoreThreadTimeOut(true);
        return pool;
    }

    /** Executes a task that captures so many bytes. Separate variables keep them in the task's own object. */
    static LongConsumer capturing(ExecutorService pool, int bytes) {
        return switch (bytes) {
            case 24 -> n -> {
                long w0 = n, w1 = n, w2 = n;
                pool.execute(() -> count(w0 + w1 + w2));
            };
            case 64 -> n -> {
                long w0 = n, w1 = n, w2 = n, w3 = n, w4 = n, w5 = n, w6 = n, w7 = n;
                pool.execute(() -> count(w0 + w1 + w2 + w3 + w4 + w5 + w6 + w7));
            };
            case 128 -> n -> {
                long w0 = n, w1 = n, w2 = n, w3 = n, w4 = n, w5 = n, w6 = n, w7 = n, w8 = n, w9 = n, w10 = n, w11 = n, w12 = n, w13 = n, w14 = n, w15 = n;
                pool.execute(() -> count(w0 + w1 + w2 + w3 + w4 + w5 + w6 + w7 + w8 + w9 + w10 + w11 + w12 + w13 + w14 + w15));
            };
            case 256 -> n -> {
                long w0 = n, w1 = n, w2 = n, w3 = n, w4 = n, w5 = n, w6 = n, w7 = n, w8 = n, w9 = n, w10 = n, w11 = n, w12 = n, w13 = n, w14 = n, w15 = n,
                    w16 = n, w17 = n, w18 = n, w19 = n, w20 = n, w21 = n, w22 = n, w23 = n, w24 = n, w25 = n, w26 = n, w27 = n, w28 = n, w29 = n, w30 = n, w31 = n;
                pool.execute(() -> count(w0 + w1 + w2 + w3 + w4 + w5 + w6 + w7 + w8 + w9 + w10 + w11 + w12 + w13 + w14 + w15 +
                    w16 + w17 + w18 + w19 + w20 + w21 + w22 + w23 + w24 + w25 + w26 + w27 + w28 + w29 + w30 + w31));
            };
            default -> throw new IllegalArgumentException("no task of " + bytes + " bytes");
        };
    }

    /** Nanoseconds for each task, in rounds sized from the estimate `each` to fit the limits. */
    static double rounds(long mostTasks, double each, int producers, LongConsumer submit) throws Exception {
        long tasks = 0;
        for (double nanos = 0; tasks < mostTasks && nanos < SAMPLE_NANOS; each = nanos / tasks) {
            long round = Math.max(1_000, Math.min((long) ((SAMPLE_NANOS - nanos) / each), mostTasks - tasks));
            round = (round + producers - 1) / producers * producers;
            nanos += time(round, producers, submit);
            tasks += round;
        }
        return each;
    }

    static double[] flood(int producers, LongConsumer submit) throws Exception {
        // The first pass gets the code compiled, and the second tells how fast it then is.
        double each = rounds(SAMPLE_TASKS / 5, Double.POSITIVE_INFINITY, producers, submit);
        each = rounds(SAMPLE_TASKS, each, producers, submit);
        return new double[] {rounds(SAMPLE_TASKS, each, producers, submit)};
    }

    /** Nanoseconds that pass, and of CPU, for each task. `read` must turn a result back into its task's number. */
    static <T> double[] joins(int batch, LongFunction<Future<T>> submit, ToLongFunction<T> read) throws Exception {
        long cpu = cpuNanos(), start = System.nanoTime(), tasks = 0;
        for (; tasks < SAMPLE_TASKS && System.nanoTime() - start < SAMPLE_NANOS; tasks += batch) {
            List<Future<T>> futures = new ArrayList<>(batch);
            for (long number = 0; number < batch; number++) futures.add(submit.apply(number));
            for (int number = 0; number < batch; number++) {
                if (read.applyAsLong(futures.get(number).get()) != number) throw new AssertionError("a wrong result");
            }
        }
        return new double[] {(double) (System.nanoTime() - start) / tasks, (double) (cpuNanos() - cpu) / tasks};
    }

    static double[] warmJoins(ExecutorService pool, int batch) throws Exception {
        return warmed(() -> joins(batch, a -> {
            long b = a, c = a;
            return pool.submit(() -> a + b + c);
        }, sum -> sum / 3));
    }

    static double[] paced(ExecutorService pool, int rate, int tasks) throws Exception {
        long[] delays = new long[tasks];
        long cpu = cpuNanos(), start = System.nanoTime();
        time(tasks, 1, number -> {
            long due = start + (number + 1) * 1_000_000_000L / rate;
            while (System.nanoTime() < due) {
                if (rate <= 1000) LockSupport.parkNanos(due - System.nanoTime());
            }
            long submitted = System.nanoTime();
            pool.execute(() -> count(delays[(int) number] = System.nanoTime() - submitted));
        });
        cpu = cpuNanos() - cpu;
        Arrays.sort(delays);
        return new double[] {delays[tasks / 2] / 1e3, delays[tasks * 99 / 100] / 1e3, cpu / 1e3 / tasks};
    }

    static Runnable sleeping(long millis) {
        return () -> {
            long end = System.nanoTime() + millis * 1_000_000;
            while (System.nanoTime() < end) LockSupport.parkNanos(end - System.nanoTime());
            count(0);
        };
    }

    static double[] trickle(ExecutorService pool, int workers) throws Exception {
        time(workers, 1, number -> pool.execute(sleeping(50)));
        time(120, 1, number -> {
            LockSupport.parkNanos(10_000_000);
            pool.execute(() -> count(0));
        });
        return new double[] {pool instanceof ForkJoinPool forkJoin ? forkJoin.getPoolSize() : ((ThreadPoolExecutor) pool).getPoolSize()};
    }

    /** A graph task's whole work, as in graphs.rs. */
    static long mix(long first, long second) {
        return first * 31 + second;
    }

    static final long ROOT = 1;

    /** Every stage is an Async one, since the others run on whichever thread is there, and not as tasks of the pool. */
    enum Graph {
        CHAIN {
            long serially(int links) {
                long value = ROOT;
                for (long link = 0; link < links; link++) value = mix(value, link);
                return value;
            }

            CompletableFuture<Long> after(CompletableFuture<Long> last, int links, Executor pool) {
                for (long link = 0; link < links; link++) {
                    long number = link;
                    last = last.thenApplyAsync(value -> mix(value, number), pool);
                }
                return last;
            }
        },
        FAN {
            long serially(int leaves) {
                long all = 0;
                for (long leaf = 0; leaf < leaves; leaf++) all = mix(all, mix(ROOT, leaf));
                return all;
            }

            CompletableFuture<Long> after(CompletableFuture<Long> root, int size, Executor pool) {
                var leaves = copies(root, size);
                Arrays.setAll(leaves, leaf -> root.thenApplyAsync(value -> mix(value, leaf), pool));
                return CompletableFuture.allOf(leaves).thenApplyAsync(done -> {
                    long all = 0;
                    for (var leaf : leaves) all = mix(all, leaf.join());
                    return all;
                }, pool);
            }
        };

        abstract long serially(int size);

        /** Submits all that follows `root`, and returns the last stage. */
        abstract CompletableFuture<Long> after(CompletableFuture<Long> root, int size, Executor pool);

        @SuppressWarnings("unchecked")
        static CompletableFuture<Long>[] copies(CompletableFuture<Long> stage, int count) {
            return Collections.nCopies(count, stage).toArray(CompletableFuture[]::new);
        }

        /** Nanoseconds for each task, repeating the graph for at least `nanos`. */
        double repeat(int size, Executor pool, long nanos) {
            long expected = serially(size), start = System.nanoTime(), tasks = 0;
            for (; System.nanoTime() - start < nanos; tasks += size) {
                long result = after(CompletableFuture.supplyAsync(() -> ROOT, pool), size, pool).join();
                if (result != expected) throw new AssertionError("a wrong result");
            }
            return (double) (System.nanoTime() - start) / tasks;
        }

        /** ForkJoinPool gets the better of its two modes. */
        double[] sample(Kind kind, int workers, int size) {
            var pools = new ArrayList<>(List.of(forJoins(kind, workers)));
            if (kind == Kind.ForkJoinPool) pools.add(forEvents(kind, workers));
            double best = Double.MAX_VALUE;
            for (var pool : pools) {
                repeat(size, pool, 4 * SAMPLE_NANOS);
                best = Math.min(best, repeat(size, pool, SAMPLE_NANOS));
            }
            return new double[] {best};
        }
    }

    static double[] warmed(Callable<double[]> work) throws Exception {
        work.call();
        return work.call();
    }

    /** The arguments are the kind of pool, its workers, a workload, and that workload's numbers. */
    public static void main(String[] arguments) throws Exception {
        Kind kind = Kind.valueOf(arguments[0]);
        int workers = Integer.parseInt(arguments[1]);
        int[] numbers = Arrays.stream(arguments).skip(3).mapToInt(Integer::parseInt).toArray();
        ExecutorService pool = forEvents(kind, workers);
        System.out.println(Arrays.toString(switch (arguments[2]) {
            case "capture" -> flood(numbers[0], capturing(pool, numbers[1]));
            case "bounded" -> flood(numbers[0], capturing(bounded(workers, numbers[1]), 24));
            case "batch" -> Arrays.copyOf(warmJoins(forJoins(kind, workers), 5_000), 1);
            case "round-trip" -> Arrays.stream(warmJoins(forJoins(kind, workers), 1)).map(nanos -> nanos / 1e3).toArray();
            case "paced" -> {
                warmed(() -> paced(pool, 50_000, 15_000));
                yield paced(pool, numbers[0], numbers[0]);
            }
            case "trickle" -> trickle(elastic(kind, workers), workers);
            case "chain" -> Graph.CHAIN.sample(kind, workers, numbers[0]);
            case "fan" -> Graph.FAN.sample(kind, workers, numbers[0]);
            default -> throw new IllegalArgumentException("no workload named " + arguments[2]);
        }));
    }
}
