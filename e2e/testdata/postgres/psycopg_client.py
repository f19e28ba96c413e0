import datetime, os, threading, psycopg

with psycopg.connect(os.environ["DATABASE_URL"]) as db:
    for n in range(8):  # psycopg prepares a statement on its fifth use.
        assert db.execute("SELECT %s::int + 1", [n]).fetchone() == (n + 1,)
    db.execute("INSERT INTO notes VALUES (%s, %s, %s)", ["psycopg", 1, datetime.date(2026, 1, 2)])
    db.cursor().executemany("INSERT INTO notes VALUES ('psycopg', %s)", [[2], [3]])
    with db.cursor().copy("COPY notes (client, n) FROM STDIN") as copy:
        copy.write_row(["psycopg", 4])
    db.commit()
    db.execute("INSERT INTO notes VALUES ('psycopg', 100)")
    db.rollback()
    with db.cursor("named") as cursor:
        assert sum(n for (n,) in cursor.execute("SELECT generate_series(1, 1000)")) == 500500
    with db.cursor().copy("COPY (SELECT n FROM notes WHERE client = 'psycopg' ORDER BY n) TO STDOUT") as copy:
        print("copied", *[n for (n,) in copy.rows()])

    done = threading.Event()
    def cancel():
        while not done.wait(0.2):
            db.cancel()
    threading.Thread(target=cancel).start()
    try:
        db.execute("SELECT pg_sleep(600)")
    except psycopg.errors.QueryCanceled:
        print("cancelled")
    finally:
        done.set()
