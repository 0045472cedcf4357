from tests.examples.deployed import EXAMPLES
from tests.examples.typing_check import assert_strictly_typed


def test_the_examples_pass_strict_mypy():
    assert_strictly_typed(".", cwd=EXAMPLES)
