#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

long resident_mib(void) {
    long size, resident;
    FILE *statm = fopen("/proc/self/statm", "r");
    if (!statm || fscanf(statm, "%ld %ld", &size, &resident) != 2) _exit(3);
    fclose(statm);
    return resident * sysconf(_SC_PAGESIZE) >> 20;
}

long peak_mib(void) {
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss >> 10;
}

void print(long number) { printf("%ld\n", number); }

void print_peak_below(long mib) {
    if (peak_mib() < mib) printf("peak below %ld MiB\n", mib);
    else printf("peak of %ld MiB\n", peak_mib());
}
