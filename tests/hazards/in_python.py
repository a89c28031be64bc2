"""Allocates through ctypes, then does what its argument names. Runs on Python 3.8 and later."""

import atexit
import ctypes
import sys
import threading

driver = ctypes.CDLL("libcuda.so.1")


def allocate(mib):
    context, address = ctypes.c_void_p(), ctypes.c_void_p()
    driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    driver.cuCtxSetCurrent(context)
    driver.cuMemAlloc_v2(ctypes.byref(address), ctypes.c_size_t(mib << 20))
    return address


def churn(busy, depth):
    if depth:
        churn(busy, depth - 1)
    while True:
        driver.cuMemFree_v2(allocate(2))
        busy.set()


def on_a_thread(function, *arguments):
    thread = threading.Thread(target=function, args=arguments)
    thread.start()
    thread.join()


allocate(1)
if sys.argv[1] == "endings":
    ctypes.CDLL("libendings.so").end_threads()
elif sys.argv[1] == "struck":
    ctypes.PyDLL("libstruck.so").fail_twice(sys.argv[2].encode())
    print("went on", file=sys.stderr)
elif sys.argv[1] == "daemons":
    for _ in range(4):
        busy = threading.Event()
        # Deep stacks keep the recorder reading frames for most of the time.
        threading.Thread(target=churn, args=(busy, 200), daemon=True).start()
        busy.wait()
elif sys.argv[1] == "two-threads":
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(2) as pool:
        pool.map(lambda _: driver.cuMemFree_v2(allocate(2)), range(3000))
elif sys.argv[1] == "one-daemon":
    if sys.argv[2:] == ["cleared"]:
        atexit._clear()
    busy = threading.Event()
    threading.Thread(target=churn, args=(busy, 0), daemon=True).start()
    busy.wait()
elif sys.argv[1] == "cleared":  # as multiprocessing does in a child
    atexit._clear()
    on_a_thread(allocate, 2)
    atexit.register(allocate, 3)
sys.exit(3)
