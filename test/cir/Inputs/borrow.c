// Adds 1 to each element, with a callback before and after, and returns the sum of the old ones.
long increment(long *elements, long count, void (*callback)(void)) {
  long sum = 0;
  callback();
  for (long i = 0; i < count; i++) sum += elements[i]++;
  callback();
  return sum;
}
