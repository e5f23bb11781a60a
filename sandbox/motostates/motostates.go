// Package motostates runs workflow definitions on moto's Step Functions interpreter.
// Tests use it as a second opinion on the runner, and on the definitions themselves.
package motostates

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-lambda-go/lambda/messages"
	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sfn"
	"github.com/aws/aws-sdk-go-v2/service/sfn/types"

	"github.com/slipway-dev/slipway/sandbox/tools"
	"github.com/slipway-dev/slipway/shared/model/workflow"
	"github.com/slipway-dev/slipway/statemachine/asl"
	"github.com/slipway-dev/slipway/statemachine/runner"
)

// The interpreter's account and region.
const (
	Account = "123456789012"
	Region  = "eu-central-1"
)

// MachinePrefix is the ARN of every state machine, up to the workflow's name.
const MachinePrefix = "arn:aws:states:" + Region + ":" + Account + ":stateMachine:slipway-"

const (
	functionPrefix = "arn:aws:lambda:" + Region + ":" + Account + ":function:slipway-"
	pollInterval   = 25 * time.Millisecond
)

//go:embed launcher.py
var launcher string

// Interpreter is a running moto with the state machines in it.
type Interpreter struct {
	// URL serves the Step Functions API.
	URL    string
	client *sfn.Client
}

// Start creates a state machine from each definition's JSON, whose tasks call the handlers.
// Retries do not wait. Everything ends with the test.
func Start(t testing.TB, definitions map[workflow.Workflow][]byte, handlers map[workflow.Function]runner.Handler) *Interpreter {
	t.Helper()
	functions := httptest.NewServer(lambdaAPI(t.Context(), handlers))
	t.Cleanup(functions.Close)
	url := launch(t, functions.URL)
	client := sfn.New(sfn.Options{Region: Region, BaseEndpoint: &url, Credentials: credentials.NewStaticCredentialsProvider("testing", "testing", "")})

	var substitutions []string
	for function := range handlers {
		substitutions = append(substitutions, asl.FunctionPlaceholder(function), functionPrefix+string(function))
	}
	for workflow := range definitions {
		substitutions = append(substitutions, asl.WorkflowPlaceholder(workflow), MachinePrefix+string(workflow))
	}
	for workflow, definition := range definitions {
		_, err := client.CreateStateMachine(t.Context(), &sfn.CreateStateMachineInput{
			Name:       new("slipway-" + string(workflow)),
			Definition: new(strings.NewReplacer(substitutions...).Replace(string(definition))),
			RoleArn:    new("arn:aws:iam::" + Account + ":role/workflow"),
		})
		if err != nil {
			t.Fatalf("creating %s in moto: %v", workflow, err)
		}
	}
	return &Interpreter{URL: url, client: client}
}

func launch(t testing.TB, lambdaURL string) string {
	python, err := tools.Python(t.Context(), os.Stderr)
	if err != nil {
		t.Fatal(err)
	}
	folder := t.TempDir()
	urlFile := filepath.Join(folder, "url")
	cmd := exec.Command(python, "-c", launcher, lambdaURL, urlFile)
	cmd.Env = []string{"HOME=" + folder, "AWS_EC2_METADATA_DISABLED=true"}
	process, err := tools.Start(cmd, filepath.Join(folder, "moto.log"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(process.Stop)
	for {
		written, _ := os.ReadFile(urlFile) // It appears when the server listens.
		if url, complete := strings.CutSuffix(string(written), "\n"); complete {
			return url
		}
		select {
		case <-process.Done():
			t.Fatalf("moto did not start: %v", process.Wait())
		case <-time.After(pollInterval):
		}
	}
}

// lambdaAPI answers Lambda's Invoke.
func lambdaAPI(ctx context.Context, handlers map[workflow.Function]runner.Handler) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /2015-03-31/functions/{arn}/invocations", func(w http.ResponseWriter, r *http.Request) {
		event, err := io.ReadAll(r.Body)
		handler := handlers[workflow.Function(strings.TrimPrefix(r.PathValue("arn"), functionPrefix))]
		if err != nil || handler == nil {
			http.Error(w, "no such function", http.StatusNotFound)
			return
		}
		answer, err := handler.Invoke(ctx, event)
		if err != nil {
			named, ok := errors.AsType[messages.InvokeResponse_Error](err)
			if !ok {
				named = messages.InvokeResponse_Error{Type: "errorString", Message: err.Error()}
			}
			w.Header().Set("X-Amz-Function-Error", "Unhandled")
			answer, _ = json.Marshal(named) // Strings always encode.
		}
		_, _ = w.Write(answer)
	})
	return mux
}

// Run starts an execution and returns its history when it has ended.
func (i *Interpreter) Run(t testing.TB, workflow workflow.Workflow, name, input string) []runner.Event {
	t.Helper()
	started, err := i.client.StartExecution(t.Context(), &sfn.StartExecutionInput{
		StateMachineArn: new(MachinePrefix + string(workflow)), Name: &name, Input: &input,
	})
	if err != nil {
		t.Fatalf("starting %s in moto: %v", workflow, err)
	}
	return i.History(t, *started.ExecutionArn)
}

// History waits for an execution to end, and returns its events in the runner's terms.
func (i *Interpreter) History(t testing.TB, arn string) []runner.Event {
	t.Helper()
	for {
		described, err := i.client.DescribeExecution(t.Context(), &sfn.DescribeExecutionInput{ExecutionArn: &arn})
		if err != nil {
			t.Fatalf("describing an execution in moto: %v", err)
		}
		if described.Status != types.ExecutionStatusRunning {
			break
		}
		time.Sleep(pollInterval)
	}
	// moto does not page histories.
	history, err := i.client.GetExecutionHistory(t.Context(), &sfn.GetExecutionHistoryInput{ExecutionArn: &arn})
	if err != nil {
		t.Fatalf("reading a history from moto: %v", err)
	}
	var events []runner.Event
	for _, event := range history.Events {
		events = append(events, translate(event))
	}
	return events
}

// translate keeps the details of the events that show a path and its payloads.
func translate(in types.HistoryEvent) runner.Event {
	out := runner.Event{ID: int(in.Id), Type: runner.EventType(in.Type)}
	if d := in.StateEnteredEventDetails; d != nil {
		out.State, out.Data = aws.ToString(d.Name), aws.ToString(d.Input)
	}
	if d := in.StateExitedEventDetails; d != nil {
		out.State, out.Data = aws.ToString(d.Name), aws.ToString(d.Output)
	}
	if d := in.LambdaFunctionScheduledEventDetails; d != nil {
		out.Function, out.Data = workflow.Function(strings.TrimPrefix(aws.ToString(d.Resource), functionPrefix)), aws.ToString(d.Input)
	}
	if d := in.LambdaFunctionFailedEventDetails; d != nil {
		out.Error, out.Cause = aws.ToString(d.Error), aws.ToString(d.Cause)
	}
	if d := in.TaskFailedEventDetails; d != nil {
		out.Error, out.Cause = aws.ToString(d.Error), aws.ToString(d.Cause)
	}
	if d := in.TaskSubmittedEventDetails; d != nil {
		out.Data = aws.ToString(d.Output)
	}
	if d := in.ExecutionSucceededEventDetails; d != nil {
		out.Data = aws.ToString(d.Output)
	}
	if d := in.ExecutionFailedEventDetails; d != nil {
		out.Error, out.Cause = aws.ToString(d.Error), aws.ToString(d.Cause)
	}
	return out
}
