import itertools
import math

import opdock
import pytest
import torch
from devices import DEVICES
from opdock.torch import CRF, CRFDistribution, ForbiddenPathWarning, tag_constraints
from torch.distributions import kl_divergence

NAMES = ["O", "B-X", "I-X", "B-Y", "I-Y"]
NEVER = -1e30  # For the reference, whose autograd cannot pass through -inf.


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def new_crf(names=NAMES, scheme=None, deviation=1, **settings):
    constraints = scheme and tag_constraints(names, scheme)
    crf = CRF(len(names), settings.pop("batch_first", True), constraints=constraints, **settings)
    for parameter in crf.parameters():
        torch.nn.init.normal_(parameter, std=deviation)
    return crf


def transition_of(crf):
    transition = torch.cat([crf.start_transitions[None], crf.end_transitions[None], crf.transitions]).double().cpu()
    return transition if crf.constraints is None else transition.masked_fill(~crf.constraints.cpu(), NEVER)


class Scan:
    """One sequence in the log domain, in float64. All but log Z comes from autograd."""

    def __init__(self, emissions, transition):
        self.scores = [emissions.double().cpu().clamp(min=NEVER), transition + 0]
        emissions, transition = self.scores
        alpha = transition[0] + emissions[0]
        peaks = []  # Left in, they would cost a long sequence's derivatives half their digits.
        for step in emissions[1:]:
            peaks.append(alpha.max().item())
            alpha = ((alpha - peaks[-1])[:, None] + transition[2:]).logsumexp(0) + step
        self.log_partition = math.fsum(peaks) + (alpha + transition[1]).logsumexp(0)
        self.marginals, self.counts = torch.autograd.grad(self.log_partition, self.scores, create_graph=True)

    def cross_entropy(self, other):
        pairs = zip((self.marginals, self.counts), other.scores, strict=True)
        return other.log_partition - sum((share * score.where(score > NEVER, 0)).sum() for share, score in pairs)


CASES = {
    "long": (2, 1500, None, 1),
    "masked": (11, 9, None, 1),
    "constrained": (11, 30, "BIO", 3),
    "hostile": (11, 12, "BIO", 60),
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients_are_those_of_a_log_domain_scan(case, dtype, device):
    sequences, steps, scheme, deviation = CASES[case]
    student, teacher = (new_crf(scheme=scheme).to(device, dtype) for _ in range(2))
    emissions, other = (deviation * torch.randn(sequences, steps, 5, dtype=dtype, device=device) for _ in range(2))
    mask = torch.rand(sequences, steps, device=device) < (2 if case == "long" else 0.7)
    mask[:, steps // 2] = True
    if case == "hostile":
        emissions[..., 1:][torch.rand_like(emissions[..., 1:]) < 0.2] = -math.inf
    emissions[~mask] = math.nan
    leaves = [emissions.requires_grad_(), other.requires_grad_(), *student.parameters(), *teacher.parameters()]

    p, q = student.distribution(emissions, mask), teacher.distribution(other, mask)
    scans = [
        (Scan(emissions[at][live], transition_of(student)), Scan(other[at][live], transition_of(teacher)))
        for at, live in enumerate(mask)
    ]
    pairs = {
        "log_partition": (p.log_partition, torch.stack([own.log_partition for own, _ in scans])),
        "marginals": (p.marginals[mask], torch.cat([own.marginals for own, _ in scans])),
        "entropy": (p.entropy(), torch.stack([own.cross_entropy(own) for own, _ in scans])),
        "kl": (kl_divergence(p, q), torch.stack([a.cross_entropy(b) - a.cross_entropy(a) for a, b in scans])),
    }
    tolerance = 1e-8 if dtype == torch.float64 else 1e-4
    for name, (ours, theirs) in pairs.items():
        assert ours.dtype == dtype
        upstream = torch.randn(ours.shape).double()
        results = [
            (each, *torch.autograd.grad(each, leaves, upstream.to(each), retain_graph=True, materialize_grads=True))
            for each in (ours, theirs)
        ]
        for got, want in zip(*results, strict=True):
            scale = max(want.abs().max().item(), 1)
            assert (got.double().cpu() - want.double().cpu()).abs().max() <= tolerance * scale, name


def every_path(crf, emissions):
    """Of one sequence: the paths, and their probabilities."""
    paths = torch.tensor(list(itertools.product(range(crf.num_tags), repeat=len(emissions))))
    transition = transition_of(crf).detach()
    scores = (
        transition[0, paths[:, 0]] + transition[1, paths[:, -1]] + transition[2 + paths[:, :-1], paths[:, 1:]].sum(1)
    )
    return paths, (scores + emissions.double().cpu().gather(1, paths.T).sum(0)).softmax(0)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("batch_first", [False, True])
def test_samples_follow_the_seed_and_their_log_probabilities(batch_first, device):
    crf = new_crf(NAMES[:3], "BIO", batch_first=batch_first).to(device)
    emissions, mask = torch.randn(2, 4, 3, device=device), torch.tensor([[1, 0, 1, 1], [1, 1, 1, 0]], device=device)

    def turned(tensor, first=0):
        return tensor if batch_first else tensor.transpose(first, first + 1)

    distribution = crf.distribution(turned(emissions), turned(mask))
    assert isinstance(distribution, torch.distributions.Distribution)
    assert (distribution.batch_shape, distribution.event_shape) == ((2,), (4,))
    assert distribution.sample().shape == distribution.mode.shape == turned(mask).shape
    assert distribution.log_prob(distribution.sample((0,))).shape == (0, 2)
    assert torch.equal(distribution.mode, crf.viterbi(turned(emissions), turned(mask))[0])
    assert torch.equal(distribution.marginals, crf.marginals(turned(emissions), turned(mask)))
    assert not crf.marginals(turned(emissions), turned(mask)).requires_grad

    torch.manual_seed(1)
    samples = distribution.sample((100, 200))
    torch.manual_seed(1)
    assert torch.equal(samples, distribution.sample(torch.Size([100, 200])))
    assert not torch.equal(samples, distribution.sample((100, 200)))
    log_probabilities = distribution.log_prob(samples).flatten(0, 1).cpu()
    for at, live in enumerate(mask.bool().cpu()):
        drawn = turned(samples, 2).flatten(0, 1)[:, at].cpu()
        assert (drawn[:, ~live] == -1).all()
        numbers = drawn[:, live] @ torch.tensor([9, 3, 1])
        probabilities = every_path(crf, emissions[at].cpu()[live])[1]
        torch.testing.assert_close(log_probabilities[:, at], probabilities[numbers].log().float(), atol=1e-5, rtol=0)
        expected = len(numbers) * probabilities[probabilities > 0]
        seen = numbers.bincount(minlength=27)[probabilities > 0]
        assert len(seen) == 13
        assert ((seen - expected) ** 2 / expected).sum() < 32.9  # Chi-square's 99.9th percentile.


def test_a_divergence_is_infinite_where_only_the_second_forbids():
    emissions = torch.randn(2, 3, 5, requires_grad=True)
    free, constrained = new_crf().distribution(emissions), new_crf(scheme="BIO").distribution(emissions)
    divergence = kl_divergence(free, constrained)
    assert divergence.tolist() == [math.inf] * 2
    assert not torch.autograd.grad(divergence.sum(), emissions)[0].any()
    assert kl_divergence(constrained, free).isfinite().all()
    assert not kl_divergence(constrained, constrained).any()


def test_a_tiny_divergence_keeps_its_digits():
    crf, emissions = new_crf(), 5 * torch.randn(1, 300, 5)
    nudged = emissions + 1e-3 * torch.randn_like(emissions)
    p, q = (Scan(each[0].requires_grad_(), transition_of(crf)) for each in (emissions, nudged))
    got = kl_divergence(crf.distribution(emissions), crf.distribution(nudged))
    assert got.item() == pytest.approx((p.cross_entropy(q) - p.cross_entropy(p)).item(), rel=1e-4)


def test_misuse_is_named():
    crf, emissions = new_crf(), torch.randn(2, 3, 5)
    with pytest.raises(opdock.BadCallError, match="the same mask"):
        kl_divergence(crf.distribution(emissions), crf.distribution(emissions, torch.eye(2, 3)))
    with pytest.raises(ValueError, match=r"steps=3, tags=5\) and CRFDistribution\(sequences=1"):
        kl_divergence(crf.distribution(emissions), crf.distribution(emissions[:1]))
    with pytest.raises(ValueError, match=r"must be \(2, 3\), got \(3, 2\)"):
        crf.distribution(emissions).log_prob(torch.zeros(3, 2).long())
    with pytest.raises(TypeError, match="tags, candidates or both"):
        crf(emissions)
    with pytest.raises(ValueError, match="emissions and candidates must match"):
        crf(emissions, candidates=torch.ones(2, 3))
    with pytest.raises(opdock.Error, match="candidates must hold 1"):
        crf(emissions, candidates=torch.full((2, 3, 5), 0.2))
    with pytest.raises(ValueError, match="3 names for 5 tags"):
        crf.spans(emissions, NAMES[:3])
    with pytest.raises(ValueError, match="'NOUN' is not of any scheme"):
        crf.spans(emissions, [*NAMES[:4], "NOUN"])


def test_it_compiles_into_one_graph():
    crf, emissions = new_crf(), torch.randn(2, 3, 5, requires_grad=True)

    def regulariser(emissions):
        distribution: CRFDistribution = crf.distribution(emissions)
        return distribution.entropy().sum() + distribution.marginals.square().sum()

    compiled = torch.compile(regulariser, fullgraph=True, backend="aot_eager")
    torch.testing.assert_close(*(torch.autograd.grad(each(emissions), emissions) for each in (compiled, regulariser)))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("batch_first", [False, True])
def test_candidates_sum_over_their_tags(batch_first, device):
    emissions, candidates = torch.randn(1, 4, 5), torch.rand(1, 4, 5) < 0.5
    candidates[..., 0] = True
    for unknown, tags in ((None, None), (None, [3, 3, -100, 3]), (-1, [-1, 0, -1, -1])):
        crf = new_crf(scheme="BIO", batch_first=batch_first, unknown_index=unknown)
        live = torch.tensor([tag != -100 for tag in tags or [0] * 4])
        paths, probabilities = every_path(crf, emissions[0][live])
        fits = candidates[0][live].gather(1, paths.T).all(0) & ((paths[:, 1] == 0) | (unknown is None))
        given = [emissions, tags and torch.tensor([tags]), candidates.long()]
        given = [each if each is None else (each if batch_first else each.transpose(0, 1)).to(device) for each in given]
        likelihood = crf.to(device)(*given[:2], candidates=given[2])
        assert likelihood.item() == pytest.approx(probabilities[fits].sum().log().item(), abs=1e-5)


@pytest.mark.parametrize(
    ("second", "cause"), [([], "no tag is a candidate"), ([2, 4], "it is forbidden for any candidate to follow")]
)
def test_candidates_that_leave_no_path_are_explained(second, cause):
    candidates = torch.zeros(1, 2, 5, dtype=torch.bool)
    candidates[0, 0, 0] = candidates[0, 1, second] = True
    with pytest.warns(ForbiddenPathWarning, match=f"sequence 0, step 1: {cause}"):
        assert new_crf(scheme="BIO")(torch.randn(1, 2, 5), candidates=candidates) == -math.inf


def entities_in(names):
    """As conlleval reads them."""
    found = []
    for at, name in enumerate(names):
        if name == "O":
            continue
        goes_on = at and names[at - 1][0] in "BIM" and name[0] in "IMEL" and names[at - 1][2:] == name[2:]
        found.append((found.pop()[0] if goes_on else at, at + 1, name[2:]))
    return found


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("constrained", [False, True])
@pytest.mark.parametrize(("scheme", "letters"), [("BIO", "BI"), ("BIOES", "BIES"), ("BILOU", "BILU"), ("BMES", "BMES")])
def test_each_entity_has_its_exact_probability(scheme, letters, constrained, device):
    names = [f"{letter}-X" for letter in letters] + ["O"] + [f"{letter}_Y" for letter in letters[:: len(letters) - 1]]
    crf = new_crf(names, scheme if constrained else None, batch_first=False).to(device)
    emissions, mask = 2 * torch.randn(5, 6, len(names), device=device), torch.rand(5, 6, device=device) < 0.8
    mask[0], mask[:, 0] = False, False
    found = crf.spans(emissions, dict(enumerate(names)), mask)
    assert found[0] == []
    assert sum(map(len, found)) > 4
    for at, (spans, best) in list(enumerate(zip(found, crf.decode(emissions, mask), strict=True)))[1:]:
        assert [span[:3] for span in spans] == entities_in([names[tag] for tag in best])
        paths, probabilities = every_path(crf, emissions[:, at][mask[:, at]])
        for start, end, kind, probability in spans:
            holds = [
                (start, end, kind) in entities_in([names[tag] for tag in path])
                and (constrained or path[start:end] == best[start:end])
                for path in paths.tolist()
            ]
            assert probability == pytest.approx(probabilities[holds].sum().item(), rel=1e-5)


def test_a_batch_may_have_no_entity_or_no_path():
    crf, emissions = new_crf(), torch.zeros(2, 3, 5)
    emissions[..., 0] = 50
    assert crf.spans(emissions, NAMES) == [[], []]
    emissions[:, 0] = -math.inf
    with pytest.warns(RuntimeWarning, match="sequence 0 has no best path"):
        assert crf.spans(emissions, NAMES) == [[], []]


@pytest.mark.parametrize("batch_first", [True, False])
def test_a_distribution_that_was_made_without_gradients_never_has_any(batch_first):
    crf = new_crf(batch_first=batch_first)
    teacher, student = (torch.randn(3, 4, 5, requires_grad=True) for _ in range(2))
    with torch.no_grad():
        target = crf.distribution(teacher)
    kl_divergence(target, crf.distribution(student)).sum().backward()
    assert not target.marginals.requires_grad
    assert teacher.grad is None
    assert student.grad.any()


@pytest.mark.parametrize("setting", ["ignore_index", "unknown_index"])
def test_all_paths_have_a_probability_of_one_when_a_real_tag_is_special(setting):
    paths = torch.cartesian_prod(*[torch.arange(5)] * 3)[:, None]
    distribution = new_crf(**{setting: 0}).distribution(torch.randn(1, 3, 5))
    assert distribution.log_prob(paths).exp().sum().item() == pytest.approx(1, abs=1e-5)


def test_a_divergence_with_an_integer_mask_can_be_mapped():
    crf, mask, scores = new_crf(), torch.tensor([[1, 1, 0], [1, 1, 1]]), torch.randn(2, 4, 2, 3, 5)

    def divergence(first, second):
        return kl_divergence(crf.distribution(first, mask), crf.distribution(second, mask))

    torch.testing.assert_close(torch.vmap(divergence)(*scores), torch.stack(list(map(divergence, *scores))))
