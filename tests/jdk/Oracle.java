import java.io.*;
import java.lang.reflect.Field;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.locks.*;

/**
 * Plays scenarios (see generate.rs) on a real ThreadPoolExecutor and prints traces (see replay.rs).
 * Each place where shiftwork differs on purpose is marked "Intended difference".
 */
public class Oracle {
    static final long PATIENCE = TimeUnit.SECONDS.toNanos(20);

    public static void main(String[] arguments) throws Exception {
        var input = new BufferedReader(new InputStreamReader(System.in));
        for (String line; (line = input.readLine()) != null; ) {
            String[] parts = line.split(";");
            var oracle = new Oracle(parts[0].split(" "));
            var trace = new StringBuilder(parts[0]);
            for (int index = 1; index < parts.length; index++) {
                String outcome = oracle.play(parts[index].split(" "));
                oracle.settle(line);
                trace.append(";" + parts[index] + "=" + outcome + "|" + oracle.observe());
            }
            oracle.pool.shutdownNow();
            oracle.tasks.forEach(task -> task.gate.release());
            System.out.print(trace + "\n");
        }
    }

    final ThreadPoolExecutor pool;
    final Thread caller = Thread.currentThread();
    final List<Thread> threads = new CopyOnWriteArrayList<>();
    final List<Task> tasks = new ArrayList<>();
    final SortedSet<Integer> waiting = new ConcurrentSkipListSet<>();
    final SortedSet<Integer> running = new ConcurrentSkipListSet<>();
    final SortedSet<Integer> started = new ConcurrentSkipListSet<>();
    final StringBuilder unpooled = new StringBuilder();

    Oracle(String[] settings) {
        BlockingQueue<Runnable> queue = switch (settings[2]) {
            case "0" -> new SynchronousQueue<>(settings[4].equals("Oldest"));
            case "unbounded" -> new LinkedBlockingQueue<>();
            default -> new ArrayBlockingQueue<>(Integer.parseInt(settings[2]));
        };
        RejectedExecutionHandler policy = switch (settings[3]) {
            case "Reject" -> new ThreadPoolExecutor.AbortPolicy();
            case "CallerRuns" -> new ThreadPoolExecutor.CallerRunsPolicy();
            case "Discard" -> new ThreadPoolExecutor.DiscardPolicy();
            // Intended difference: with nothing to evict, Java retries until its stack overflows.
            case "DiscardOldest" -> settings[2].equals("0")
                    ? new ThreadPoolExecutor.DiscardPolicy()
                    : new ThreadPoolExecutor.DiscardOldestPolicy();
            default -> throw new IllegalArgumentException(settings[3]);
        };
        int core = Integer.parseInt(settings[0]), max = Integer.parseInt(settings[1]);
        pool = new ThreadPoolExecutor(core, max, 1, TimeUnit.HOURS, queue, this::newThread,
                (task, executor) -> overflow(policy, task));
    }

    Thread newThread(Runnable work) {
        var thread = new Thread(work);
        thread.setDaemon(true);
        threads.add(thread);
        return thread;
    }

    void overflow(RejectedExecutionHandler policy, Runnable task) {
        // Intended difference: after shutdown, three of Java's policies drop the task in silence.
        if (pool.isShutdown()) throw new RejectedExecutionException();
        policy.rejectedExecution(task, pool);
        // Every worker is at a gate, so a task that is not in the queue now has been dropped.
        for (int id : waiting) {
            if (!pool.getQueue().contains(tasks.get(id).future)) tasks.get(id).dropped();
        }
    }

    class Task {
        final int id = tasks.size();
        final Semaphore gate = new Semaphore(0);
        final CompletableFuture<Boolean> interrupted = new CompletableFuture<>();
        final FutureTask<Void> future = new FutureTask<>(this::run, null);
        boolean hasHandle;

        void run() {
            if (Thread.currentThread() == caller) {
                waiting.remove(id);
                unpooled.append("c" + id);
                return;
            }
            synchronized (Oracle.this) {
                waiting.remove(id);
                started.add(id);
                running.add(id);
            }
            gate.acquireUninterruptibly();
            running.remove(id);
            interrupted.complete(Thread.currentThread().isInterrupted());
        }

        void dropped() {
            waiting.remove(id);
            unpooled.append("d" + id);
        }
    }

    String play(String[] step) throws Exception {
        int number = step.length > 1 ? Integer.parseInt(step[1]) : 0;
        return switch (step[0]) {
            case "submit" -> submit(true);
            case "execute" -> submit(false);
            case "release" -> release(pick(running, number, false));
            case "cancel" -> cancel(pick(waiting, number, true));
            case "interrupt" -> interrupt(pick(running, number, true));
            case "resize" -> "" + resize(number, Integer.parseInt(step[2]));
            case "prestart" -> "" + pool.prestartCoreThread();
            case "fill" -> "" + pool.prestartAllCoreThreads();
            case "shutdown" -> {
                pool.shutdown();
                yield "";
            }
            case "stop" -> {
                pool.shutdownNow().forEach(Runnable::run);
                yield "";
            }
            default -> throw new IllegalArgumentException(step[0]);
        };
    }

    Task pick(SortedSet<Integer> ids, int rank, boolean needsHandle) {
        var found = ids.stream().map(tasks::get).filter(t -> t.hasHandle || !needsHandle).toList();
        return found.isEmpty() ? null : found.get(rank % found.size());
    }

    String submit(boolean hasHandle) {
        var task = new Task();
        task.hasHandle = hasHandle;
        tasks.add(task);
        waiting.add(task.id);
        try {
            pool.execute(task.future);
            return "ok";
        } catch (RejectedExecutionException refused) {
            task.dropped();
            return pool.isShutdown() ? "shut" : "full";
        }
    }

    String release(Task task) throws Exception {
        if (task == null) return "-";
        task.gate.release();
        return task.id + (task.interrupted.get(PATIENCE, TimeUnit.NANOSECONDS) ? "!" : "");
    }

    String cancel(Task task) {
        if (task == null) return "-";
        boolean cancelled = task.future.cancel(false);
        // Intended difference: in Java a cancelled task keeps its place until it is removed.
        if (pool.remove(task.future)) task.dropped();
        return "" + cancelled;
    }

    String interrupt(Task task) {
        if (task == null) return "-";
        task.future.cancel(true);
        return "" + task.id;
    }

    /** Intended difference: Java has two setters for shiftwork's one atomic change. */
    boolean resize(int core, int max) {
        try {
            // The constructor judges the pair, so a refusal leaves no half of it applied.
            new ThreadPoolExecutor(core, max, 1, TimeUnit.HOURS, new SynchronousQueue<>());
        } catch (IllegalArgumentException refused) {
            return false;
        }
        if (max >= pool.getCorePoolSize()) pool.setMaximumPoolSize(max);
        pool.setCorePoolSize(core);
        pool.setMaximumPoolSize(max);
        return true;
    }

    void settle(String scenario) {
        for (long start = System.nanoTime(); !isSettled(); Thread.yield()) {
            if (System.nanoTime() - start > PATIENCE) throw new AssertionError("hung: " + scenario);
        }
    }

    /** Whether every live worker is at a closed gate, or asleep on the queue with no cause to wake. */
    boolean isSettled() {
        int unstarted, busy, alive = 0, idle = 0;
        synchronized (this) {
            unstarted = waiting.size();
            busy = running.size();
        }
        for (Thread thread : threads) {
            if (thread.isAlive()) alive++;
            if (sleepsOnQueue(thread)) idle++;
        }
        boolean mayIdle = unstarted == 0 && !pool.isShutdown() && alive <= pool.getMaximumPoolSize();
        return alive == busy + idle && (idle == 0 || mayIdle);
    }

    static boolean sleepsOnQueue(Thread thread) {
        // The flag comes first: a thread that has cleared it and is parked has parked anew.
        if (thread.isInterrupted() || !thread.getState().name().endsWith("WAITING")) return false;
        Object blocker = LockSupport.getBlocker(thread);
        return blocker instanceof Condition
                || blocker != null && blocker.getClass().getName().contains("SynchronousQueue");
    }

    String observe() throws Exception {
        var events = new StringBuilder();
        started.forEach(id -> events.append("s" + id));
        events.append(unpooled);
        started.clear();
        unpooled.setLength(0);
        return events + "|" + pool.getPoolSize() + " " + pool.getActiveCount() + " "
                + pool.getQueue().size() + " " + pool.getLargestPoolSize() + " "
                + pool.getCompletedTaskCount() + " " + runState();
    }

    /** The top three bits of the control word count the states from -1. */
    int runState() throws Exception {
        Field control = ThreadPoolExecutor.class.getDeclaredField("ctl");
        control.setAccessible(true);
        return (((AtomicInteger) control.get(pool)).get() >> 29) + 1;
    }
}
