package plan

import (
	"fmt"
	"regexp"
	"strings"
)

// longestMarkdown is within GitHub's limit on a comment.
const longestMarkdown = 60_000

var backticks = regexp.MustCompile("`+")

// Markdown is for a pull request. All that users wrote stands in code, where it cannot link, mention or close anything.
// Unless all is set, it fits in a comment.
func Markdown(groups [][]*Plan, all bool) string {
	var text strings.Builder
	for i, group := range groups {
		title := Title(group)
		heading := fmt.Sprintf("### %s %s %[1]s\n\n", fence(title, 1), title)
		if group[0].Destructive() {
			heading += "**This plan is destructive.** See the lines in capitals.\n\n"
		}
		room := longestMarkdown
		if !all {
			// Each later group keeps a share of what is left.
			if room = (longestMarkdown - text.Len() - len(heading)) / min(len(groups)-i, 4); room < 200 {
				fmt.Fprintf(&text, "%d more plans do not fit here: see `slipway plan`.\n", len(groups)-i)
				break
			}
		}
		text.WriteString(heading)
		if body := diffBlock(Lines(group, all), room, all); body != "" {
			fmt.Fprintf(&text, "%sdiff\n%s%[1]s\n\n", fence(body, 3), body)
		}
	}
	return text.String()
}

// diffBlock puts in the first column the sign by which a diff is coloured.
func diffBlock(lines []Line, room int, all bool) string {
	var body strings.Builder
	for i, line := range lines {
		sign := map[Tone]string{Adding: "+", Destroying: "-"}[line.Tone]
		next := fmt.Sprintf("%1s %s\n", sign, line)
		if !all && body.Len()+len(next) > room-100 {
			fmt.Fprintf(&body, "  %d more lines do not fit here\n", len(lines)-i)
			break
		}
		body.WriteString(next)
	}
	return body.String()
}

// fence is longer than any run of backticks in text.
func fence(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}
