// Counts the Fridays the 13th in the years 1 to 6000, slowly.
//
// The report shows where the time goes: days_before_year() starts again from year 1 for each date.
// The branch history shows the way there: three years in four leave is_leap() at its first test.
#include <stdbool.h>
#include <stdio.h>

#define SEPARATE __attribute__((noinline))

enum { kFriday = 4, kLastYear = 6000 };

static inline bool is_leap(int year) {
  if (year % 4 != 0)
    return false;
  if (year % 100 != 0)
    return true;
  return year % 400 == 0;
}

SEPARATE long days_before_year(int year) {
  long days = 0;
  for (int earlier = 1; earlier < year; earlier++)
    days += is_leap(earlier) ? 366 : 365;
  return days;
}

// Monday is 0, and so is the first day of year 1.
SEPARATE int weekday(int year, int month, int day) {
  static const int days_before_month[] = {0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334};
  long days = days_before_year(year) + days_before_month[month - 1] + day - 1;
  if (month > 2 && is_leap(year))
    days++;
  return days % 7;
}

int main(void) {
  int count = 0;
  for (int year = 1; year <= kLastYear; year++)
    for (int month = 1; month <= 12; month++)
      count += weekday(year, month, 13) == kFriday;
  printf("%d Fridays the 13th in %d years\n", count, kLastYear);
  return 0;
}
