package chart

import (
	"math/rand/v2"
	"regexp"
	"time"
)

// clockFunctions read the recorded time. The local zone is UTC, so that every machine renders the same.
func (g *generator) clockFunctions() map[string]any {
	const day = "2006-01-02"
	parse := func(layout, text string) (time.Time, error) { return time.ParseInLocation(layout, text, time.UTC) }
	return map[string]any{
		"now": g.clock, "ago": g.ago, "durationRound": g.durationRound,
		"dateInZone": g.dateInZone, "date_in_zone": g.dateInZone,
		"date":           func(layout string, date any) (string, error) { return g.dateInZone(layout, date, "UTC") },
		"htmlDate":       func(date any) (string, error) { return g.dateInZone(day, date, "UTC") },
		"htmlDateInZone": func(date any, zone string) (string, error) { return g.dateInZone(day, date, zone) },
		"mustToDate":     parse,
		"toDate": func(layout, text string) time.Time {
			parsed, _ := parse(layout, text) // Only mustToDate fails.
			return parsed
		},
	}
}

func (g *generator) clock() (time.Time, error) {
	text, err := g.text(recipe{
		function: "now",
		// No two are equal, so that each can be told by its time.
		make: func(*rand.ChaCha8) (string, error) { return g.now.Add(time.Duration(len(g.entries))).String(), nil },
		accepts: func(text string) bool {
			_, err := parsePrinted(text)
			return err == nil
		},
	})
	if err != nil {
		return time.Time{}, err
	}
	now, err := parsePrinted(text)
	g.times[now] = g.byText[text].first()
	return now, err
}

var monotonic = regexp.MustCompile(` m=[-+][\d.]+$`)

// parsePrinted reads a time as Go prints it, which for Helm's now ends with the reading of a monotonic clock.
func parsePrinted(text string) (time.Time, error) {
	parsed, err := time.Parse("2006-01-02 15:04:05.999999999 -0700 MST", monotonic.ReplaceAllString(text, ""))
	return parsed.UTC(), err
}

// instant is what sprig takes a value for. What is not a time means the present.
func (g *generator) instant(date any) (time.Time, error) {
	switch date := date.(type) {
	case time.Time:
		return date, nil
	case int64:
		return time.Unix(date, 0), nil
	case int:
		return time.Unix(int64(date), 0), nil
	}
	return g.clock()
}

func (g *generator) dateInZone(layout string, date any, zone string) (string, error) {
	at, err := g.instant(date)
	if zone == "Local" {
		zone = "UTC"
	}
	return g.derive("date", []any{layout, zone, at}, library()["dateInZone"].(func(string, any, string) string)(layout, at, zone)), err
}

func (g *generator) ago(date any) (string, error) {
	then, err := g.instant(date)
	if err != nil {
		return "", err
	}
	now, err := g.clock()
	return g.derive("ago", []any{then, now}, now.Sub(then).Round(time.Second).String()), err
}

func (g *generator) durationRound(duration any) (string, error) {
	round := library()["durationRound"].(func(any) string)
	then, isTime := duration.(time.Time)
	if !isTime {
		return round(duration), nil
	}
	now, err := g.clock()
	return g.derive("durationRound", []any{then, now}, round(int64(now.Sub(then)))), err
}
