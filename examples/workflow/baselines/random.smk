#| label: Random
#| hands_back: result
#| only: [gym, adroit]
rule random_actions:
    output:
        result=baseline.output,
    params:
        job=baseline.job,
    run:
        import json
        from condt import make_env

        job, returns, lengths = json.loads(params.job), [], []
        env = make_env(job["env"])
        env.action_space.seed(job["seed"])
        for start in job["starts"]:
            env.reset(seed=start)
            rewards, done = [], False
            while not done and len(rewards) < job["step_limit"]:
                _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
                rewards.append(float(reward))
                done = terminated or truncated
            returns.append(sum(rewards))
            lengths.append(len(rewards))
        with open(output.result, "w") as file:
            json.dump({"returns": returns, "lengths": lengths}, file)
