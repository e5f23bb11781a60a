package window

import (
	"errors"
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // Lambda's runtime need not have a zone database.
)

const (
	anyTime = "any time"
	example = `"Mon-Fri 09:00-16:00 Europe/Berlin"`
)

// Parse reads days, hours and a time zone, as in "Mon-Thu,Sat 22:00-04:00 Europe/Berlin". Hours that
// pass midnight belong to the day on which they begin. Empty text is a window that is always open.
func Parse(text string) (Window, error) {
	fields := strings.Fields(strings.ReplaceAll(strings.Join(strings.Fields(text), " "), ", ", ","))
	text = strings.Join(fields, " ")
	if text == "" || strings.EqualFold(text, anyTime) {
		return Window{}, nil
	}
	if len(fields) != 3 {
		return Window{}, errors.New("want days, hours and a time zone, as in " + example)
	}
	w := Window{text: text}
	var err error
	if w.days, err = parseDays(fields[0]); err != nil {
		return Window{}, err
	}
	if w.from, w.to, err = parseHours(fields[1]); err != nil {
		return Window{}, err
	}
	// "Local" would mean one thing on a laptop and another in Lambda.
	if w.zone, err = time.LoadLocation(fields[2]); err != nil || fields[2] == "Local" {
		return Window{}, fmt.Errorf("unknown time zone %q: want a name such as Europe/Berlin or UTC", fields[2])
	}
	return w, nil
}

func parseDays(text string) (days [7]bool, err error) {
	for span := range strings.SplitSeq(text, ",") {
		firstName, lastName, isRange := strings.Cut(span, "-")
		if !isRange {
			lastName = firstName
		}
		first, err := parseDay(firstName)
		if err != nil {
			return days, err
		}
		last, err := parseDay(lastName)
		if err != nil {
			return days, err
		}
		for d := first; d != last; d = (d + 1) % 7 {
			days[d] = true
		}
		days[last] = true
	}
	return days, nil
}

func parseDay(name string) (time.Weekday, error) {
	for d := time.Sunday; d <= time.Saturday; d++ {
		if strings.EqualFold(name, d.String()) || strings.EqualFold(name, d.String()[:3]) {
			return d, nil
		}
	}
	return 0, fmt.Errorf("unknown day %q: want Mon, Tue, Wed, Thu, Fri, Sat or Sun", name)
}

func parseHours(text string) (from, to time.Duration, err error) {
	fromText, toText, _ := strings.Cut(text, "-")
	from, fromOK := parseClock(fromText)
	to, toOK := parseClock(toText)
	switch {
	case !fromOK || !toOK || from == day:
		return 0, 0, fmt.Errorf("cannot read the hours %q: want a 24-hour range such as 09:00-16:00", text)
	case from == to:
		return 0, 0, fmt.Errorf("the hours %q are empty: write 00:00-24:00 for a whole day", text)
	case to < from:
		to += day
	}
	return from, to, nil
}

func parseClock(text string) (time.Duration, bool) {
	if text == "24:00" {
		return day, true
	}
	clock, err := time.Parse("15:04", text)
	return time.Duration(clock.Hour()*60+clock.Minute()) * time.Minute, err == nil
}
