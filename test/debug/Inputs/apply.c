long apply(long (*function)(long), long argument) {
  long result = function(argument);
  return result + 1;
}
