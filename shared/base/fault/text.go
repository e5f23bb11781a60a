package fault

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

const ellipsis = " [...] "

// Shorten cuts text to at most limit bytes. It drops the middle, because
// wrapped errors name the object first and the cause last.
func Shorten(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	room := max(limit-len(ellipsis), 0)
	head, tail := room*2/3, len(text)-room/3
	for head > 0 && !utf8.RuneStart(text[head]) {
		head--
	}
	for tail < len(text) && !utf8.RuneStart(text[tail]) {
		tail++
	}
	return text[:head] + ellipsis + text[tail:]
}

// Printable replaces the characters that a terminal would take as commands. Line breaks and tabs stay.
func Printable(text string) string {
	return strings.Map(func(r rune) rune {
		if r != '\n' && r != '\t' && (unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r)) {
			return utf8.RuneError
		}
		return r
	}, text)
}
