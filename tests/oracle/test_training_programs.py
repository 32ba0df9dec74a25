"""Ordinary programs, written once and run on opgrad and on PyTorch from the same numbers."""

import collections
import copy
import io
import pickle

import numpy as np
import pytest

import opgrad

pytorch = pytest.importorskip("torch")

PROGRAMS = []


def program(function):
    PROGRAMS.append(function)
    return function


class Numbers:
    def __init__(self, torch, seed):
        self.torch, self.rng = torch, np.random.default_rng(seed)

    def __call__(self, *shape):
        return self.torch.tensor(self.rng.normal(size=shape))

    def index(self, high, *shape):
        return self.torch.tensor(self.rng.integers(high, size=shape))

    def fill(self, model):
        for parameter in model.double().parameters():
            parameter.data.copy_(0.4 * self(*parameter.shape))
        return model


def mlp(nn, inputs, outputs):
    return nn.Sequential(nn.Linear(inputs, 6), nn.Tanh(), nn.Linear(6, outputs))


@program
def gan_with_gradient_penalty(torch, nn, F, draw):
    maker = nn.Sequential(
        nn.ConvTranspose2d(3, 4, 3, bias=False),
        nn.BatchNorm2d(4),
        nn.ReLU(True),
        nn.ConvTranspose2d(4, 1, 4, 2, 1),
        nn.Tanh(),
    )
    critic = nn.Sequential(
        nn.Conv2d(1, 4, 4, 2, 1, bias=False),
        nn.InstanceNorm2d(4, affine=True),
        nn.LeakyReLU(0.2, inplace=True),
        nn.Conv2d(4, 1, 3, bias=False),
    )
    for_maker, for_critic = (
        torch.optim.Adam(draw.fill(each).parameters(), 1e-2, betas=(0.0, 0.9), eps=1e-4)
        for each in (maker, critic)
    )
    for _ in range(3):
        real, fake = draw(5, 1, 6, 6), maker(draw(5, 3, 1, 1))
        share = draw(5, 1, 1, 1).sigmoid().expand_as(real)
        mixed = torch.autograd.Variable(share * real + (1 - share) * fake.data, requires_grad=True)
        scores = critic(mixed)
        (slope,) = torch.autograd.grad(scores, mixed, torch.ones_like(scores), create_graph=True)
        penalty = ((slope.view(len(slope), -1).norm(2, dim=1) - 1) ** 2).mean()
        critic.zero_grad()
        (critic(fake.detach()).mean() - critic(real).mean() + 10 * penalty).backward()
        for_critic.step()
        for_maker.zero_grad()
        critic.requires_grad_(False)
        (-critic(fake).mean()).backward()
        critic.requires_grad_(True)
        for_maker.step()
    return maker.state_dict(), critic.state_dict()


@program
def physics_informed_network(torch, nn, F, draw):
    net = draw.fill(mlp(nn, 2, 1))
    grid = torch.linspace(0, 1, 4, dtype=torch.double)
    x, t = (
        each.reshape(-1, 1).requires_grad_() for each in torch.meshgrid(grid, grid, indexing="ij")
    )
    optimizer = torch.optim.LBFGS(net.parameters(), max_iter=4, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        u = net(torch.hstack([x, t]))
        u_x, u_t = torch.autograd.grad(u.sum(), (x, t), create_graph=True)
        u_xx = torch.autograd.grad(u_x, x, torch.ones_like(u_x), create_graph=True)[0]
        start = F.mse_loss(u[t == 0], -torch.sin(np.pi * x[t == 0]))
        loss = (u_t + u * u_x - 0.01 / torch.pi * u_xx).square().mean() + start
        loss.backward()
        return loss

    return [optimizer.step(closure) for _ in range(2)], net.state_dict()


@program
def variational_autoencoder(torch, nn, F, draw):
    model = draw.fill(nn.ModuleDict({"encode": mlp(nn, 5, 4), "decode": mlp(nn, 2, 5)}))
    examples = torch.utils.data.TensorDataset(draw(10, 5).sigmoid())
    optimizer = torch.optim.RMSprop(model.parameters(), momentum=0.5)
    losses = []
    for (batch,) in torch.utils.data.DataLoader(examples, batch_size=4):
        mean, log_var = model["encode"](batch.to("cpu", non_blocking=True)).chunk(2, dim=-1)
        code = draw(*mean.size()).mul(log_var.mul(0.5).exp_()).add_(mean)
        loss = F.binary_cross_entropy(model.decode(code).sigmoid(), batch, reduction="sum")
        loss += -0.5 * torch.sum(1 + log_var - mean.pow(2) - log_var.exp())
        optimizer.zero_grad(set_to_none=False)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses, model.state_dict()


@program
def tied_language_model_on_packed_sentences(torch, nn, F, draw):
    rnn = nn.utils.rnn
    embed, read, head = nn.Embedding(9, 4, padding_idx=0), nn.LSTM(4, 4, 2), nn.Linear(4, 9)
    head.weight = embed.weight
    model = draw.fill(nn.ModuleList([embed, read, head]))
    sentences = [draw.index(8, length) + 1 for length in (3, 6, 2, 5, 4, 4)]

    def collate(batch):
        return rnn.pad_sequence(batch), torch.LongTensor([len(each) for each in batch])

    optimizer, state, norms = torch.optim.SGD(model.parameters(), 0.5, 0.9), None, []
    for words, lengths in torch.utils.data.DataLoader(sentences, 3, collate_fn=collate):
        packed = rnn.pack_padded_sequence(embed(words[:-1]), lengths - 1, enforce_sorted=False)
        output, state = read(packed.double().cpu(), state)
        state = tuple(each.detach() for each in state)
        logits = head(rnn.pad_packed_sequence(output)[0])
        model.zero_grad()
        F.cross_entropy(logits.flatten(0, 1), words[1:].reshape(-1), ignore_index=0).backward()
        norms.append(nn.utils.clip_grad_norm_(model.parameters(), 0.25))
        optimizer.step()
    twin = pickle.loads(pickle.dumps(copy.deepcopy(model)))
    return norms, twin.state_dict(), twin[0].weight is twin[2].weight


@program
def model_agnostic_meta_learning(torch, nn, F, draw):
    net = draw.fill(mlp(nn, 1, 1))
    optimizer = torch.optim.AdamW(net.parameters(), 0.05)

    def loss(weights, x, y):
        return F.mse_loss(torch.func.functional_call(net, weights, x), y)

    def adapted_loss(x, y):
        weights = dict(net.named_parameters())
        grads = torch.func.grad(loss)(weights, x[:3], y[:3])
        return loss({name: w - 0.1 * grads[name] for name, w in weights.items()}, x[3:], y[3:])

    for _ in range(2):
        optimizer.zero_grad()
        x, y = draw(4, 6, 1), draw(4, 6, 1)
        torch.vmap(adapted_loss)(x, y).mean().backward()
        fast = collections.OrderedDict(net.named_parameters())
        grads = torch.autograd.grad(loss(fast, x[0], y[0]), fast.values(), create_graph=True)
        fast = {name: w - 0.1 * g for (name, w), g in zip(fast.items(), grads, strict=True)}
        loss(fast, x[1], y[1]).backward()
        optimizer.step()
    return net.state_dict()


@program
def transformer_with_warmup_and_a_moving_average(torch, nn, F, draw):
    layer = nn.TransformerEncoderLayer(4, 2, 8, 0.0, nn.GELU(), batch_first=True, norm_first=True)
    model = draw.fill(nn.TransformerEncoder(layer, 2, enable_nested_tensor=False))
    average = copy.deepcopy(model).eval().requires_grad_(False)
    groups = [
        {"params": [p for p in model.parameters() if p.dim() >= 2], "weight_decay": 0.1},
        {"params": (p for p in model.parameters() if p.dim() < 2), "weight_decay": 0.0},
    ]
    optimizer = torch.optim.AdamW(groups, lr=0.01, eps=1e-4, fused=False)
    scheduler = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: min(1, (step + 1) / 3))
    mask = torch.ones(5, 5, dtype=torch.bool).triu_(1)
    for _ in range(3):
        for _ in range(2):
            (F.smooth_l1_loss(model(draw(2, 5, 4), mask), draw(2, 5, 4)) / 2).backward()
        nn.utils.clip_grad_value_(model.parameters(), 0.05)
        optimizer.step()
        scheduler.step()
        optimizer.zero_grad()
        with torch.no_grad():
            for slow, fast in zip(average.parameters(), model.parameters(), strict=True):
                slow.lerp_(fast, 0.1)
                slow.data.mul_(0.9).add_(fast.data, alpha=0.1)
    with torch.inference_mode():
        return average(draw(1, 5, 4)), scheduler.get_last_lr()


@program
def class_activation_map_by_hooks(torch, nn, F, draw):
    layers = collections.OrderedDict(
        conv=nn.Conv2d(1, 3, 3, padding="same"),
        act=nn.SiLU(),
        pool=nn.AdaptiveAvgPool2d(1),
        flat=nn.Flatten(),
        head=nn.Linear(3, 2),
    )
    model, seen = draw.fill(nn.Sequential(layers)), {}
    model.act.register_forward_hook(lambda module, args, output: seen.update(value=output))
    model.act.register_full_backward_hook(lambda module, into, out: seen.update(grad=out[0]))
    model.head.weight.register_hook(lambda grad: grad.clamp(-0.1, 0.1))
    model.head.handle = model.head.register_forward_pre_hook(lambda module, args: args[0] * 2)
    twin = copy.deepcopy(model)
    twin.head.handle.remove()
    image = draw(1, 1, 4, 4).requires_grad_()
    scores = model(image)
    seen["value"].retain_grad()
    scores[0, scores.argmax()].backward()
    heat = (seen["grad"].mean((2, 3), keepdim=True) * seen["value"]).sum(1, True)
    heat = F.interpolate(heat, (8, 8), mode="bilinear", align_corners=False)
    attack = (image + 0.1 * image.grad.data.sign()).clamp(-1, 1)
    return heat, seen["value"].retains_grad, model.head.weight.grad, twin(attack), model(attack)


@program
def quantised_codes_with_a_reversed_gradient(torch, nn, F, draw):
    class Reverse(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x, strength):
            ctx.strength = strength
            return x.view_as(x)

        @staticmethod
        def backward(ctx, grad):
            return grad.neg() * ctx.strength, None

    class Binarise(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.save_for_backward(x)
            return x.sign()

        @staticmethod
        def backward(ctx, grad):
            grad = grad.clone()
            grad[ctx.saved_tensors[0].abs() > 1] = 0
            return grad

    net, book = draw.fill(mlp(nn, 3, 2)), draw.fill(nn.Embedding(4, 2))
    codes = net(draw(7, 3))
    nearest = torch.cdist(codes, book.weight).argmin(1)
    through = codes + (book(nearest) - codes).detach()
    loss = (Reverse.apply(through, 0.3) * Binarise.apply(codes)).sum()
    (loss + F.mse_loss(book(nearest), torch.detach(codes))).backward()
    usage = F.one_hot(nearest, 4).type_as(codes).mean(0)
    return usage, [each.grad for each in (*net.parameters(), book.weight)]


@program
def fine_tuning_from_a_checkpoint(torch, nn, F, draw):
    class LowRank(nn.Module):
        def __init__(self, base):
            super().__init__()
            self.base = base.requires_grad_(False)
            self.factors = nn.ParameterList([draw(base.in_features, 1), draw(1, base.out_features)])
            self.register_buffer("scale", torch.tensor(0.5), persistent=False)

        def forward(self, x):
            return self.base(x) + x @ self.factors[0] @ self.factors[-1] * self.scale

    def build():
        model = draw.fill(mlp(nn, 3, 2))
        for name, child in list(model.named_children()):
            if isinstance(child, nn.Linear):
                setattr(model, name, LowRank(child))
        optimizer = torch.optim.Adam(filter(lambda p: p.requires_grad, model.parameters()), 0.1)
        return model, optimizer, torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.1, 10)

    def train(model, optimizer, scheduler):
        for _ in range(2):
            optimizer.zero_grad()
            output = torch.utils.checkpoint.checkpoint(model, draw(4, 3), use_reentrant=False)
            nn.CrossEntropyLoss(label_smoothing=0.1)(output, draw.index(2, 4)).backward()
            optimizer.step()
            scheduler.step()

    first, second, file = build(), build(), io.BytesIO()
    train(*first)
    torch.save([each.state_dict() for each in first], file)
    file.seek(0)
    for each, state in zip(second, torch.load(file, "cpu", weights_only=False), strict=True):
        each.load_state_dict(state)
    train(*second)
    return second[0].state_dict(), second[0].load_state_dict({}, strict=False).missing_keys


@program
def an_optimiser_of_ones_own(torch, nn, F, draw):
    class Lion(torch.optim.Optimizer):
        def __init__(self, params, lr=0.01):
            super().__init__(params, {"lr": lr})

        def __setstate__(self, state):
            super().__setstate__(state)
            for group in self.param_groups:
                group["lr"] *= 2

        @torch.no_grad()
        def step(self, closure=None):
            for group in self.param_groups:
                for p in group["params"]:
                    if len(state := self.state[p]) == 0:
                        state["mean"] = torch.zeros_like(p, memory_format=torch.preserve_format)
                    p.add_(state["mean"].lerp(p.grad, 0.1).sign_(), alpha=-group["lr"])
                    state["mean"].mul_(0.99).add_(p.grad, alpha=0.01)

    net = draw.fill(mlp(nn, 2, 1))
    optimizer = Lion(net.parameters())
    for _ in range(3):
        optimizer.zero_grad()
        net(draw(3, 2)).abs().mean().backward()
        optimizer.step()
        optimizer.load_state_dict(optimizer.state_dict())
        net, optimizer = copy.deepcopy((net, optimizer))
    return net.state_dict()


@program
def deep_q_learning(torch, nn, F, draw):
    torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
    device = torch.device("mps" if torch.backends.mps.is_available() else "cpu")
    policy, target = (draw.fill(mlp(nn, 3, 2)).to(device) for _ in range(2))
    Step = collections.namedtuple("Step", "state action reward done")
    memory = [Step(draw(3).numpy(), n % 2, n / 3, n % 3 == 0) for n in range(6)]
    optimizer = torch.optim.Adam(policy.parameters(), 0.01, amsgrad=True)
    for batch in torch.utils.data.DataLoader(memory, 3):
        future = torch.zeros(3, dtype=torch.float64, device=device)
        with torch.no_grad():
            future[~batch.done] = target(batch.state[~batch.done]).max(1).values
        chosen = policy(batch.state).gather(1, batch.action[:, torch.newaxis])
        optimizer.zero_grad()
        nn.HuberLoss()(chosen, (batch.reward + 0.9 * future).broadcast_to(1, 3).t()).backward()
        optimizer.step()
        fast, slow = policy.state_dict(), target.state_dict()
        target.load_state_dict({key: 0.1 * fast[key] + 0.9 * slow[key] for key in fast})
    return target.state_dict()


@program
def graph_network_with_a_contrastive_loss(torch, nn, F, draw):
    net = draw.fill(nn.Sequential(nn.Linear(3, 4), nn.LayerNorm(4), nn.PReLU(), nn.GRUCell(4, 4)))
    source, destination = draw.index(5, 2, 12)
    nodes = net[:3](draw(5, 3))
    degree = torch.bincount(destination, minlength=5).clamp(min=1).unsqueeze(-1)
    messages = nodes.new_zeros(5, 4).index_add_(0, destination, nodes[source]) / degree
    views = [F.normalize(each, dim=1) for each in (nodes, net[-1](messages, nodes))]
    logits = torch.einsum("nd,md->nm", *views).masked_fill(torch.eye(5).roll(1, 0).bool(), -1e9)
    F.nll_loss(logits.div(0.1).log_softmax(-1), torch.arange(5)).backward()
    return {name: each.grad for name, each in net.named_parameters()}, logits.topk(2).indices


@program
def layers_that_extend_private_methods(torch, nn, F, draw):
    class Centred(nn.Conv1d):
        def __init__(self):
            super().__init__(2, 2, 1)
            self.table = torch.ones(1)

        def _conv_forward(self, x, weight, bias):
            return super()._conv_forward(x, weight - weight.mean(), bias)

        def _apply(self, function, *args):
            self.table = function(self.table)
            return super()._apply(function, *args)

        def _save_to_state_dict(self, state, prefix, keep_vars):
            super()._save_to_state_dict(state, prefix, keep_vars)
            state[prefix + "scale"] = 3

        def _load_from_state_dict(self, state, prefix, *args):
            scale = state.pop(prefix + "scale")
            super()._load_from_state_dict(state, prefix, *args)
            self.table = self.table * scale * self.bias.detach()

    class Damped(nn.TransformerEncoderLayer):
        def _sa_block(self, *args, **kwargs):
            return 0.1 * super()._sa_block(*args, **kwargs)

    first, second = (draw.fill(nn.Sequential(Centred(), Damped(4, 2, 8, 0.0))) for _ in range(2))
    converted = second[0].table
    second.load_state_dict(first.state_dict())
    return second(draw(3, 2, 4)), converted, second[0].table


def assert_same(ours, theirs):
    if isinstance(theirs, dict):
        ours, theirs = list(ours.items()), list(theirs.items())
    if isinstance(theirs, list | tuple):
        for pair in zip(ours, theirs, strict=True):
            assert_same(*pair)
    elif isinstance(theirs, pytorch.Tensor):
        arrays = (each.detach().numpy() for each in (ours, theirs))
        np.testing.assert_allclose(*arrays, rtol=1e-7, atol=1e-9, strict=True)
    else:
        assert ours == (pytest.approx(theirs, rel=1e-7) if isinstance(theirs, float) else theirs)


@pytest.mark.parametrize("run", PROGRAMS, ids=lambda run: run.__name__)
def test_program(run, seed):
    pytest.importorskip("torch.utils.checkpoint")
    assert_same(
        *(run(lib, lib.nn, lib.nn.functional, Numbers(lib, seed)) for lib in (opgrad, pytorch))
    )
