package output

import (
	"bufio"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"
)

// Confirm asks a question at the terminal. It is false if nobody can be asked.
func Confirm(cmd *cobra.Command, question string) bool {
	keyboard, ok := cmd.InOrStdin().(*os.File)
	if !ok || !term.IsTerminal(int(keyboard.Fd())) {
		return false
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\n%s ", question)
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(keyboard).ReadString('\n') // The end of the input is no yes.
		answer <- line
	}()
	select {
	case line := <-answer:
		return strings.EqualFold(strings.TrimSpace(line), "yes")
	case <-cmd.Context().Done():
		return false
	}
}
