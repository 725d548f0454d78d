"""redis_py.py PORT: uses an empty cache on loopback through any version of redis-py from 4."""
import sys

import redis


def expect(got, wanted):
    if got != wanted:
        raise AssertionError(f"{got!r} is not {wanted!r}")


def expect_error(kind, call):
    try:
        call()
    except kind:
        return
    raise AssertionError(f"no {kind.__name__}")


def use(**options):
    def connect(**more):
        return redis.Redis(host="127.0.0.1", port=int(sys.argv[1]), **options, **more)

    r = connect()
    expect(r.flushall(), True)
    expect(r.set("a", "1", ex=1000), True)
    expect(r.getex("a", persist=True), b"1")
    expect(r.incrbyfloat("a", 0.5), 1.5)
    expect(r.get("none"), None)
    r.hset("h", mapping={str(i): i for i in range(300)})
    expect(dict(r.hscan_iter("h")), r.hgetall("h"))
    r.sadd("t", "x", "y")
    expect(set(r.smembers("t")), {b"x", b"y"})
    r.zadd("z", {"m": 2.5})
    expect(r.zscore("z", "m"), 2.5)
    expect(sorted(r.scan_iter()), [b"a", b"h", b"t", b"z"])
    expect(r.info()["db0"]["keys"], 4)
    expect(r.config_get("databases"), {"databases": "16"})
    expect(r.command()["mset"]["step_count"], 2)

    for transaction in (False, True):
        pipe = r.pipeline(transaction=transaction)
        pipe.delete("l").rpush("l", "a", "b").lmove("l", "l", "LEFT", "RIGHT").lrange("l", 0, -1)
        expect(pipe.execute()[1:], [2, b"a", [b"b", b"a"]])
    expect_error(redis.ResponseError, r.pipeline().set("n", 1).execute_command("NOSUCH").execute)
    expect(r.exists("n"), 0)
    with r.pipeline() as pipe:
        pipe.watch("a")
        r.set("a", "other")
        pipe.multi()
        expect_error(redis.WatchError, pipe.set("a", "mine").execute)
    expect(r.get("a"), b"other")

    named = connect(db=3, client_name="tester")
    expect(named.dbsize(), 0)
    info = named.client_info()
    expect((info["name"], info["db"]), ("tester", 3))


use()
if int(redis.__version__.split(".")[0]) >= 5:
    use(protocol=2)
    use(protocol=3)
print(f"redis-py {redis.__version__}: ok")
