"""What the text of a mix's kernel leaves to the command."""

import re

NUMBER = r"([\d.]+|fixed\([\d.]+\))"


def split(text, sign):
    """The parts between the signs that are outside all brackets."""
    parts, depth = [""], 0
    for letter in text:
        depth += (letter == "(") - (letter == ")")
        if letter == sign and depth == 0:
            parts.append("")
        else:
            parts[-1] += letter
    return parts


def has_number(kernel):
    return re.search(rf"(^|[(+]){NUMBER}\*", kernel) is not None


def is_amplitude(factor):
    if factor.startswith("("):
        return not lacks_amplitude(factor[1:-1])
    return re.fullmatch(NUMBER, factor) is not None


def lacks_amplitude(kernel):
    """Whether any term of the sum is without one."""
    return not all(any(map(is_amplitude, split(term, "*"))) for term in split(kernel, "+"))


def with_amplitudes(kernel):
    return "+".join(f"1*{term}" if lacks_amplitude(term) else term for term in split(kernel, "+"))


def leaves_scaling_open(kernel):
    """A written length or gamma is in the features' units, and so is a number beside `linear`.
    With `l=ard` the scaling makes no difference."""
    if re.search(r"\b(l|gamma)=", kernel):
        return False
    return not ("linear" in kernel and has_number(kernel))
