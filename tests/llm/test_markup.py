import pytest

from permem_gen.llm.markup import final_text, markup_in

ANSWER = "Boil it for 9 minutes."


@pytest.mark.parametrize(
    "template",
    [
        "<think>Hmm, a ` tick.</think>\n\n{}<|im_end|>",
        "Hmm.\n</think>{}",
        "<seed:think>Hmm.</seed:think>{}",
        "[THINK]Hmm.[/THINK]{}</s>",
        "◁think▷Hmm.◁/think▷{}",
        "<|channel|>analysis<|message|>Hmm.<|end|><|start|>assistant<|channel|>final<|message|>{}<|return|>",
        "analysisHmm.assistantfinal{}",
        "<|channel>thought\nHmm.<channel|>{}<turn|>",
        "<|START_THINKING|>Hmm.<|END_THINKING|><|START_RESPONSE|>{}<|END_RESPONSE|>",
        "<|begin_of_thought|>Hmm.<|end_of_thought|><|begin_of_solution|>{}<|end_of_solution|>",
        "<think>Hmm.</think><answer>{}</answer>",
        "<|start_header_id|>assistant<|end_header_id|>\n\n{}<|eot_id|>",
        "<start_of_turn>model\n{}<end_of_turn>\n<eos>",
        "{}<｜end▁of▁sentence｜>",
    ],
)
def test_only_the_final_text_is_left(template):
    assert final_text(template.format(ANSWER)).strip() == ANSWER
    assert markup_in(template.format(ANSWER))


@pytest.mark.parametrize("text", ["<think>Hmm, and so", "<|channel|>analysis<|message|>Hmm.<|end|>", "[THINK]Hmm"])
def test_reasoning_that_never_ends_leaves_nothing(text):
    assert final_text(text) == ""


@pytest.mark.parametrize(
    "text", ["Strip `</think>` first.", "Try:\n```\n<|im_end|>\n```", "If a < b | c > d, use <b>bold</b>.", "x <|> y"]
)
def test_code_and_ordinary_brackets_stay(text):
    assert (final_text(text), markup_in(text)) == (text, None)
