// Fills a shop's database in memory, then queries, changes and checks it.
#include "sqlite3.h"
#include "workload.h"

enum { CUSTOMERS = 8000, PRODUCTS = 1500, ORDERS = 70000, LOOKUPS = 60000 };

static const char schema[] =
    "CREATE TABLE customers(id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE, city TEXT, profile TEXT);"
    "CREATE TABLE products(id INTEGER PRIMARY KEY, title TEXT, price REAL CHECK(price > 0), sold INT DEFAULT 0);"
    "CREATE TABLE orders(id INTEGER PRIMARY KEY, customer INT REFERENCES customers ON DELETE CASCADE,"
    "  product INT REFERENCES products, quantity INT NOT NULL, day TEXT, note TEXT);"
    "CREATE INDEX orders_by_customer ON orders(customer, day);"
    "CREATE TRIGGER count_sales AFTER INSERT ON orders BEGIN"
    "  UPDATE products SET sold = sold + new.quantity WHERE id = new.product; END;"
    "CREATE VIEW sales AS SELECT o.*, city, quantity * price AS amount"
    "  FROM orders o JOIN customers c ON c.id = customer JOIN products p ON p.id = product;"
    "PRAGMA foreign_keys = ON;";

static const char *const reports[] = {
    "CREATE INDEX orders_by_product ON orders(product, quantity); CREATE INDEX by_name ON customers(name); ANALYZE",
    "SELECT city, count(*), sum(amount), avg(quantity), max(day) FROM sales GROUP BY city ORDER BY 3 DESC, 1",
    "SELECT strftime('%Y-%m', day) AS month, count(DISTINCT customer), printf('%.2f', total(amount))"
    "  FROM sales GROUP BY month",
    "SELECT id, rank() OVER w, sum(quantity) OVER (w ROWS 3 PRECEDING), lag(day) OVER w FROM orders"
    "  WHERE id % 3 = 0 WINDOW w AS (PARTITION BY product ORDER BY day, id) ORDER BY id",
    "SELECT upper(substr(note, 1, 9)), length(note), replace(note, 'the', '*') FROM orders"
    "  WHERE note LIKE '%ing%er%' OR note GLOB '*[pq]u? *' ORDER BY note, id",
    "SELECT tag.value, count(*), avg(profile ->> '$.age'), json_group_array(c.id % 7)"
    "  FROM customers c, json_each(profile, '$.tags') tag GROUP BY 1",
    "SELECT name FROM customers c WHERE NOT EXISTS (SELECT 1 FROM orders WHERE customer = c.id AND quantity > 6)"
    "  UNION SELECT title FROM products EXCEPT SELECT city FROM customers",
    "WITH RECURSIVE walk(n, x) AS (VALUES(0, 1) UNION ALL SELECT n + 1, (x * 48271 + n) % 2147483647"
    "  FROM walk WHERE n < 100000) SELECT x >> 24, count(*), min(x), round(avg(n), 3) FROM walk GROUP BY 1",
    "BEGIN; UPDATE orders SET quantity = quantity + 1, note = note || ' again' WHERE id % 4 = 1;"
    "  SAVEPOINT trial; DELETE FROM orders WHERE product % 3 = 0; ROLLBACK TO trial;"
    "  DELETE FROM customers WHERE id % 9 = 0; COMMIT; SELECT count(*), sum(quantity) FROM orders",
    "CREATE TABLE totals(word TEXT PRIMARY KEY, n INT) WITHOUT ROWID;"
    "  INSERT INTO totals SELECT substr(note, 1, 6), quantity FROM orders WHERE true"
    "  ON CONFLICT DO UPDATE SET n = n + excluded.n; SELECT hex(word), n FROM totals",
    "VACUUM; PRAGMA integrity_check; SELECT * FROM products",
};

static sqlite3 *db;
static uint64_t sum, rows;

static int add_row(void *unused, int count, char **values, char **names) {
  for (int i = 0; i < count; i++)
    sum = values[i] ? checksum(sum, values[i], strlen(values[i]) + 1) : sum + 1;
  rows++;
  return 0;
}

static void execute(const char *sql) {
  char *error;
  if (sqlite3_exec(db, sql, add_row, NULL, &error) != SQLITE_OK) {
    fprintf(stderr, "%s\nin: %s\n", error, sql);
    exit(1);
  }
}

static void print_checksum(const char *task) {
  printf("%.40s: %lu rows, checksum %016lx\n", task, rows, sum);
  sum = rows = 0;
}

// Runs a statement `count` times, with a few words as ?1 and random numbers as its other parameters.
static void repeat(int count, const char *sql) {
  sqlite3_stmt *statement;
  REQUIRE(sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK);
  while (count--) {
    char text[256], *end = text;
    for (int words = 1 + random_below(6); words; words--)
      end = stpcpy(put_word(end, skewed_below(5000)), " ");
    sqlite3_bind_text(statement, 1, text, end - text - 1, SQLITE_TRANSIENT);
    for (int i = 2; i <= sqlite3_bind_parameter_count(statement); i++)
      sqlite3_bind_int(statement, i, random_below(1 << 30));
    for (; sqlite3_step(statement) == SQLITE_ROW; rows++)
      sum = sum * 31 + sqlite3_column_int64(statement, 0);
    REQUIRE(sqlite3_reset(statement) == SQLITE_OK);
  }
  sqlite3_finalize(statement);
}

int main(void) {
  char sql[512];
  REQUIRE(sqlite3_open(":memory:", &db) == SQLITE_OK);
  execute("PRAGMA temp_store = MEMORY; PRAGMA cache_size = -65536");
  execute(schema);
  execute("BEGIN");
  repeat(CUSTOMERS, "INSERT INTO customers VALUES(NULL, ?1, substr(?1, 2, 3),"
                    "  json_object('age', 18 + ?2 % 60, 'tags', json_array(?3 % 40, substr(?1, 1, 2))))");
  repeat(PRODUCTS, "INSERT INTO products(title, price) VALUES(?1, (1 + ?2 % 20000) / 100.0)");
  sprintf(sql, "INSERT INTO orders VALUES(NULL, 1 + ?2 %% %d, 1 + ?3 %% %d, 1 + ?4 %% 9, date(2459000 + ?5 %% 1500), ?1)",
          CUSTOMERS, PRODUCTS);
  repeat(ORDERS, sql);
  execute("COMMIT");

  sprintf(sql, "SELECT sum(quantity) FROM orders WHERE customer = ?2 %% %d AND note > ?1", CUSTOMERS);
  repeat(LOOKUPS, sql);
  print_checksum("lookups");

  for (size_t i = 0; i < COUNT(reports); i++) {
    execute(reports[i]);
    print_checksum(reports[i]);
  }

  // Statements that are used once spend their time in the parser and the planner.
  for (int i = 0; i < 5000; i++) {
    sprintf(sql, "SELECT city, CASE WHEN amount > %d THEN 'large' ELSE 'small' END FROM sales"
                 "  WHERE customer IN (%d, %d) AND quantity BETWEEN 2 AND 7 ORDER BY day, id LIMIT 3",
            i % 900, i, CUSTOMERS - i);
    execute(sql);
  }
  print_checksum("one-off statements");
  REQUIRE(sqlite3_close(db) == SQLITE_OK);
}
