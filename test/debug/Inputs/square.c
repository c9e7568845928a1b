volatile int sink;

int square(int n)
{
  int product = n * n;
  sink = product;
  return product;
}
