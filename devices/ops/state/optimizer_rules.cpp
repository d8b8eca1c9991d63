// The arithmetic of each optimizer.
#include "devices/ops/state/optimizer_rules.hpp"

namespace troupe {
namespace {

// Each rule takes its op's inputs in their order, and changes the variables among them.

void gradient_descent(Term& x, Term rate, Term gradient) {
  x = x - (gradient * rate);
}

void proximal_descent(Term& x, Term rate, Term l1, Term l2, Term gradient) {
  x = (x - (gradient * rate)).shrunk(rate * l1) / (l2 * rate).one_plus();
}

void momentum(Term& x, Term& velocity, Term rate, Term gradient, Term decay) {
  velocity = (velocity * decay) + gradient;
  x = x - ((x.flag("use_nesterov") ? gradient + (velocity * decay) : velocity) * rate);
}

void keras_momentum(Term& x, Term& velocity, Term rate, Term gradient, Term decay) {
  const Term step = gradient * rate;
  velocity = (velocity * decay) - step;
  x = x + (x.flag("use_nesterov") ? (velocity * decay) - step : velocity);
}

void adagrad(Term& x, Term& squares, Term rate, Term gradient) {
  if (x.flag("update_slots")) squares = squares + gradient.square();
  x = x - (gradient * rate * squares.rsqrt());
}

void adagrad_v2(Term& x, Term& squares, Term rate, Term epsilon, Term gradient) {
  if (x.flag("update_slots")) squares = squares + gradient.square();
  x = x - (gradient * rate / (squares.sqrt() + epsilon));
}

void proximal_adagrad(Term& x, Term& squares, Term rate, Term l1, Term l2, Term gradient) {
  squares = squares + gradient.square();
  proximal_descent(x, rate * squares.rsqrt(), l1, l2, gradient);
}

void dual_averaging(Term& x, Term& sum, Term& squares, Term gradient, Term rate, Term l1, Term l2,
                    Term step) {
  step.value = x.op->emit("Cast", {step.value}, {{"DstT", x.op->attributes().get<DType>("T")}});
  sum = sum + gradient;
  squares = squares + gradient.square();
  x = -rate * sum.shrunk(l1 * step) / ((l2 * step * rate) + squares.sqrt());
}

void adadelta(Term& x, Term& squares, Term& steps, Term rate, Term decay, Term epsilon,
              Term gradient) {
  squares = squares.averaged(gradient.square(), decay);
  const Term step = (steps + epsilon).sqrt() * (squares + epsilon).rsqrt() * gradient;
  x = x - (step * rate);
  steps = steps.averaged(step.square(), decay);
}

void rms_prop(Term& x, Term& squares, Term& velocity, Term rate, Term decay, Term inertia,
              Term epsilon, Term gradient) {
  squares = squares.averaged(gradient.square(), decay);
  velocity = (velocity * inertia) + (gradient * rate / (squares + epsilon).sqrt());
  x = x - velocity;
}

void centered_rms_prop(Term& x, Term& mean, Term& squares, Term& velocity, Term rate, Term decay,
                       Term inertia, Term epsilon, Term gradient) {
  squares = squares.averaged(gradient.square(), decay);
  mean = mean.averaged(gradient, decay);
  velocity = (velocity * inertia) + (gradient * rate / (squares - mean.square() + epsilon).sqrt());
  x = x - velocity;
}

Term unbiased(Term rate, Term power1, Term power2) {
  return rate * power2.one_minus().sqrt() / power1.one_minus();
}

void adam(Term& x, Term& mean, Term& squares, Term power1, Term power2, Term rate, Term decay1,
          Term decay2, Term epsilon, Term gradient) {
  mean = mean.averaged(gradient, decay1);
  squares = squares.averaged(gradient.square(), decay2);
  const Term heading = x.flag("use_nesterov") ? mean.averaged(gradient, decay1) : mean;
  x = x - (heading * unbiased(rate, power1, power2) / (squares.sqrt() + epsilon));
}

void amsgrad(Term& x, Term& mean, Term& squares, Term& peak, Term power1, Term power2, Term rate,
             Term decay1, Term decay2, Term epsilon, Term gradient) {
  mean = mean.averaged(gradient, decay1);
  squares = squares.averaged(gradient.square(), decay2);
  peak = peak.max(squares);
  x = x - (mean * unbiased(rate, power1, power2) / (peak.sqrt() + epsilon));
}

void adamax(Term& x, Term& mean, Term& peak, Term power1, Term rate, Term decay1, Term decay2,
            Term epsilon, Term gradient) {
  mean = mean.averaged(gradient, decay1);
  peak = (peak * decay2).max(gradient.abs());
  x = x - (rate / power1.one_minus() * (mean / (peak + epsilon)));
}

void add_sign(Term& x, Term& mean, Term rate, Term base, Term weight, Term decay, Term gradient) {
  mean = mean.averaged(gradient, decay);
  x = x - (rate * (base + (weight * gradient.sign() * mean.sign())) * gradient);
}

void power_sign(Term& x, Term& mean, Term rate, Term log_base, Term weight, Term decay,
                Term gradient) {
  mean = mean.averaged(gradient, decay);
  x = x - (rate * (log_base * weight * gradient.sign() * mean.sign()).apply("Exp") * gradient);
}

/// FTRL, with `pull` as what is added to the linear term.
void follow_leader(Term& x, Term& squares, Term& linear, Term gradient, Term pull, Term rate,
                   Term l1, Term l2, Term power) {
  const Term before = squares.apply("Pow", -power);
  squares = squares + gradient.square();
  Term after = squares.apply("Pow", -power);
  if (x.flag("multiply_linear_by_lr")) {
    linear = linear + ((pull * rate) - ((after - before) * x));
    l1 = l1 * rate;
    l2 = l2 * rate;
  } else {
    linear = linear + (pull - ((after - before) / rate * x));
    after = after / rate;
  }
  const Term moved = ((l1 * linear.sign()) - linear) / (after + (l2 + l2));
  x.value = x.op->emit("SelectV2", {linear.abs().apply("Greater", l1).value, moved.value,
                                    l1.apply("ZerosLike").value});
}

void ftrl(Term& x, Term& squares, Term& linear, Term gradient, Term rate, Term l1, Term l2,
          Term power) {
  follow_leader(x, squares, linear, gradient, gradient, rate, l1, l2, power);
}

void ftrl_v2(Term& x, Term& squares, Term& linear, Term gradient, Term rate, Term l1, Term l2,
             Term shrinkage, Term power) {
  const Term pull = gradient + ((shrinkage + shrinkage) * x);
  follow_leader(x, squares, linear, gradient, pull, rate, l1, l2, power);
}

template <auto Rule>
void spread(Terms& terms) {
  [&]<class... Parameters>(void (*)(Parameters...)) {
    [&]<std::size_t... I>(std::index_sequence<I...>) {
      Rule(terms.at(I)...);
    }(std::index_sequence_for<Parameters...>());
  }(Rule);
}

constexpr Forms both = Forms::dense_and_sparse;
constexpr std::array update_rules{
    Optimizer{"AdaMax", "var m v beta1_power lr beta1 beta2 epsilon grad", "vvvsssssg",
              spread<adamax>, Forms::dense},
    Optimizer{"Adadelta", "var accum accum_update lr rho epsilon grad", "vvvsssg", spread<adadelta>,
              both},
    Optimizer{"Adagrad", "var accum lr grad", "vvsg", spread<adagrad>, both, "update_slots = true"},
    Optimizer{"AdagradDA",
              "var gradient_accumulator gradient_squared_accumulator grad lr l1 l2 global_step",
              "vvvgsssi", spread<dual_averaging>, both},
    Optimizer{"AdagradV2", "var accum lr epsilon grad", "vvssg", spread<adagrad_v2>, both,
              "update_slots = true"},
    Optimizer{"Adam", "var m v beta1_power beta2_power lr beta1 beta2 epsilon grad", "vvvssssssg",
              spread<adam>, Forms::dense, "use_nesterov = false"},
    Optimizer{"AdamWithAmsgrad", "var m v vhat beta1_power beta2_power lr beta1 beta2 epsilon grad",
              "vvvvssssssg", spread<amsgrad>, Forms::dense},
    Optimizer{"AddSign", "var m lr alpha sign_decay beta grad", "vvssssg", spread<add_sign>,
              Forms::dense},
    Optimizer{"CenteredRMSProp", "var mg ms mom lr rho momentum epsilon grad", "vvvvssssg",
              spread<centered_rms_prop>, both},
    Optimizer{"Ftrl", "var accum linear grad lr l1 l2 lr_power", "vvvg>++-", spread<ftrl>, both,
              "multiply_linear_by_lr = false"},
    Optimizer{"FtrlV2", "var accum linear grad lr l1 l2 l2_shrinkage lr_power", "vvvg>+++-",
              spread<ftrl_v2>, both, "multiply_linear_by_lr = false"},
    Optimizer{"GradientDescent", "var alpha delta", "vsg", spread<gradient_descent>, Forms::dense},
    Optimizer{"KerasMomentum", "var accum lr grad momentum", "vvsgs", spread<keras_momentum>, both,
              "use_nesterov = false"},
    Optimizer{"Momentum", "var accum lr grad momentum", "vvsgs", spread<momentum>, both,
              "use_nesterov = false"},
    Optimizer{"PowerSign", "var m lr logbase sign_decay beta grad", "vvssssg", spread<power_sign>,
              Forms::dense},
    Optimizer{"ProximalAdagrad", "var accum lr l1 l2 grad", "vv>++g", spread<proximal_adagrad>,
              both},
    Optimizer{"ProximalGradientDescent", "var alpha l1 l2 delta", "vsssg", spread<proximal_descent>,
              both},
    Optimizer{"RMSProp", "var ms mom lr rho momentum epsilon grad", "vvvssssg", spread<rms_prop>,
              both},
};

}  // namespace

std::span<const Optimizer> optimizers() {
  return update_rules;
}

}  // namespace troupe
