// Counts Fridays the 13th, and rainy days, by walking through the calendar a day at a time.
//
// The report shows the lines that run most, and their callers. The branch history also shows what
// no call chain can: the functions that have just returned, and which way each `if` went. One
// of them depends on the weather, which no processor can predict.
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>

#define SEPARATE __attribute__((noinline))

enum { kFebruary = 2, kFriday = 4 };

struct date {
  int year, month, day, weekday;
};

static inline bool is_leap(int year) {
  return year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
}

SEPARATE int days_in_month(const struct date* date) {
  static const int days[] = {31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31};
  if (date->month == kFebruary && is_leap(date->year))
    return 29;
  return days[date->month - 1];
}

static inline void start_next_month(struct date* date) {
  date->day = 1;
  date->year += date->month / 12;
  date->month = date->month % 12 + 1;
}

SEPARATE void advance(struct date* date) {
  date->weekday = (date->weekday + 1) % 7;
  if (++date->day > days_in_month(date))
    start_next_month(date);
}

static inline bool it_rains(void) {
  static unsigned long long weather = 1;
  weather = weather * 6364136223846793005 + 1442695040888963407;
  return weather >> 63;
}

static int rainy_days;

SEPARATE void note_rain(void) { ++rainy_days; }

int main(int argc, char** argv) {
  const int years = argc > 1 ? atoi(argv[1]) : 20000;
  int count = 0;
  struct date date = {.year = 1, .month = 1, .day = 1, .weekday = 0};  // a Monday
  while (date.year <= years) {
    count += date.day == 13 && date.weekday == kFriday;
    if (it_rains())
      note_rain();
    advance(&date);
  }
  printf("%d Fridays the 13th in %d years, and %d rainy days\n", count, years, rainy_days);
  return 0;
}
