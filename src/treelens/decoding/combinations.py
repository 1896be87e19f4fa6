"""From lists of choices to the decodings that they make."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product

from treelens.core.decoding import DEPENDENT_TO_HEAD, Decoding
from treelens.decoding.decoders import DECODERS


def every_decoding(
    protocols: Sequence[str],
    decoders: Sequence[str],
    symmetrisations: Sequence[str | None] = (None,),
    absolute: Sequence[bool] = (False,),
    directions: Sequence[str] = (DEPENDENT_TO_HEAD,),
    roots: Sequence[str] = ("best",),
) -> tuple[Decoding, ...]:
    """Every combination that suits each decoder. Under each protocol, the first of each list makes the headline."""

    def of_decoder(decoder: str) -> Iterator[Decoding]:
        if DECODERS[decoder].directed:
            for direction, root, is_absolute in product(directions, roots, absolute):
                yield Decoding(decoder, None, is_absolute, direction=direction, root=root)
        else:
            for symmetrisation, is_absolute in product(symmetrisations, absolute):
                yield Decoding(decoder, symmetrisation, is_absolute)

    combinations = [decoding for decoder in decoders for decoding in of_decoder(decoder)]
    return tuple(
        replace(decoding, protocol=protocol, headline=index == 0)
        for protocol in protocols
        for index, decoding in enumerate(combinations)
    )
